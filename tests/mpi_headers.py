"""Checks the adapter's constants against an MPI's own header."""

import re
from pathlib import Path

CONSTANTS = Path(__file__).parents[1] / "adapters/mpi/src/constants.rs"


def wrong_constants(laggard, abi, build):
    """The claims that are false, a line each. `build` compiles a source with that MPI."""
    source = CONSTANTS.read_text()
    blocks = re.findall(rf" {abi}(?:_HANDLES)?: \w+ = \w+ {{(.*?)}}", source, re.S)
    ours = {k: v.replace("_", "") for k, v in re.findall(r"(\w+): (-?\w+)", "".join(blocks))}
    ours |= dict(re.findall(r"const (\w+): i32 = (\S+);", source))
    handles = ["Comm", "Request", "Message", "Group", "Datatype", "Win"]
    claims = [f"sizeof(MPI_{handle}) == {ours['handle_size']}" for handle in handles]
    claims += [f"sizeof(MPI_Status) == {ours['status_size']}"]
    claims += [f"(size_t)MPI_STATUSES_IGNORE == {ours['status_ignore']}"]
    for key, value in ours.items():
        if key.endswith("_at"):
            claims.append(f"offsetof(MPI_Status, MPI_{key[:-3].upper()}) == {value}")
        elif not key.endswith("_size"):
            claims.append(f"(long)MPI_{key.upper()} == {value}")
    assert len(claims) >= 21
    checks = "".join(f'if (!({claim})) puts("{claim}");\n' for claim in claims)
    program = laggard.directory / "constants.c"
    headers = "".join(f"#include <{header}.h>\n" for header in ["mpi", "stddef", "stdio"])
    program.write_text(f"{headers}int main(void) {{\n{checks}}}\n")
    return laggard.execute(build(program)).stdout
