# The programs that benches/table runs. The top Makefile gives TO, STAGE and RELEASE.
CFLAGS := -O2 -g -pthread -Wall -Wextra -Werror -I.
LAGGARD := -I"$(STAGE)/include" -L"$(STAGE)/lib" -llaggard -Wl,-rpath,"$(STAGE)/lib"
DRIVER := $(TO)/pairs.o -L$(TO) -lfloor -Wl,-rpath,'$$ORIGIN'
CRATES := $(RELEASE)/liblaggard_peers.a -ldl -lm
TRACY = $(shell cargo metadata --locked --format-version 1 --all-features | grep -o '[^"]*/tracy-client-sys-[^"]*/Cargo.toml' | sed 's/Cargo.toml/tracy/')

.PHONY: all
all:
	cargo build --release --locked -p laggard-peers --features tracy
	$(CC) $(CFLAGS) -shared -fPIC ../c/floor.c -o $(TO)/libfloor.so
	$(CC) $(CFLAGS) -c pairs.c -o $(TO)/pairs.o
	$(CC) $(CFLAGS) laggard.c -o $(TO)/laggard $(DRIVER) $(LAGGARD)
	$(CC) $(CFLAGS) laggard.c -o $(TO)/by-name $(DRIVER) $(LAGGARD) -DBY_NAME
	$(CC) $(CFLAGS) otf2.c -o $(TO)/otf2 $(DRIVER) $$(pkg-config --libs otf2)
	$(CC) $(CFLAGS) lttng.c -o $(TO)/lttng $(DRIVER) -llttng-ust -ldl
	$(CC) $(CFLAGS) tracing.c -o $(TO)/tracing $(DRIVER) $(CRATES)
	$(CXX) $(CFLAGS) tracy.cpp -o $(TO)/tracy $(DRIVER) $(CRATES) -DTRACY_ENABLE -isystem $(TRACY)
	grep -o 'ProtocolVersion = [0-9]*' $(TRACY)/common/TracyProtocol.hpp | tr -dc 0-9 > $(TO)/tracy.version
	clang $(CFLAGS) -shared -fPIC empty_tool.c -o $(TO)/libempty.so
	clang $(CFLAGS) -fopenmp forks.c -o $(TO)/forks
	gcc $(CFLAGS) -fopenmp forks.c -o $(TO)/forks-gcc
	$(CC) $(CFLAGS) trivial.c -o $(TO)/trivial $(LAGGARD)
	$(CC) $(CFLAGS) trivial.c -o $(TO)/bare -DBARE
