"""A powercap tree of files, whose package the programs with `burn.h` advance."""


def plant(laggard):
    root = laggard.directory / "powercap"
    for zone, name in [("0", "package-0"), ("0:0", "core"), ("0:1", "dram")]:
        directory = root / f"intel-rapl:{zone}"
        directory.mkdir(parents=True)
        files = {"name": name, "energy_uj": 490_000_000, "max_energy_range_uj": 500_000_000}
        for file, value in files.items():
            (directory / file).write_text(f"{value}\n")
    # The cores are a part of the package, and must not count again.
    (root / "intel-rapl:0:0/energy_uj").unlink()
    (root / "intel-rapl:0:0/energy_uj").symlink_to(root / "intel-rapl:0/energy_uj")
    laggard.environment["LAGGARD_POWERCAP_ROOT"] = str(root)
    return root
