# Builds and installs the C library on Linux and macOS. See docs/c.md.
#   make install [PREFIX=/usr/local] [LIBDIR=...] [INCLUDEDIR=...] [DESTDIR=...]
#   make && sudo make install-built      where root has no Rust

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
CARGO ?= cargo
CARGO_TARGET_DIR ?= ../target
OBJCOPY ?= objcopy

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' ../Cargo.toml)
# Raised only when a program built against an older header would break.
ABI := 0
OUT := $(CARGO_TARGET_DIR)/release
PARENTHESIS := (
FUNCTIONS := $(sort $(shell grep -o 'cyclometer_[a-z_]*$(PARENTHESIS)' include/cyclometer.h | tr -d '$(PARENTHESIS)'))
# As pkg-config wants it.
escaped = $(subst $() ,\ ,$1)

ifeq ($(shell uname -s),Darwin)
EXTENSION := dylib
SONAME := libcyclometer.$(ABI).dylib
LINK_FLAGS := -Wl,-install_name,@rpath/$(SONAME)
SEAL = $(LD) -r -arch $(shell uname -m) $(FUNCTIONS:%=-u _%) -exported_symbol '_cyclometer_*' \
	"$(OUT)/libcyclometer_c.a" -o "$(OUT)/cyclometer.o"
else
EXTENSION := so
SONAME := libcyclometer.so.$(ABI)
# Threads' destructors and the fork handler point into the library, so dlclose must leave it mapped.
LINK_FLAGS := -Wl,-soname,$(SONAME),-z,nodelete
SEAL = $(LD) -r --gc-sections --force-group-allocation $(FUNCTIONS:%=-u %) \
	"$(OUT)/libcyclometer_c.a" -o "$(OUT)/cyclometer.o" && \
	$(OBJCOPY) $(FUNCTIONS:%=-G %) -R .llvmbc -R .llvmcmd --strip-debug --strip-unneeded "$(OUT)/cyclometer.o"
endif

.PHONY: build install install-built

# Rust's archive exports its whole runtime, which could clash with another Rust library in the same
# program. SEAL makes it one object in which only the header's functions are global.
build:
	mkdir -p "$(OUT)"
	$(CARGO) rustc --locked --release --target-dir "$(CARGO_TARGET_DIR)" -- -C link-arg=$(LINK_FLAGS) \
		--print "native-static-libs=$$(cd "$(OUT)" && pwd)/native-static-libs"
	@$(SEAL)
	rm -f "$(OUT)/libcyclometer.a"
	$(AR) rcs "$(OUT)/libcyclometer.a" "$(OUT)/cyclometer.o"

install: build
	@$(MAKE) --no-print-directory install-built

# The compiler adds its own unwinder, and -lgcc_s would break a link with -static.
install-built:
	install -d "$(DESTDIR)$(INCLUDEDIR)" "$(DESTDIR)$(LIBDIR)/pkgconfig"
	install -m 644 include/cyclometer.h "$(DESTDIR)$(INCLUDEDIR)"
	install -m 644 "$(OUT)/libcyclometer.a" "$(DESTDIR)$(LIBDIR)"
	install -m 755 "$(OUT)/libcyclometer_c.$(EXTENSION)" "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libcyclometer.$(EXTENSION)"
	@printf '%s\n' \
		"prefix=$(call escaped,$(PREFIX))" \
		"libdir=$(call escaped,$(LIBDIR))" \
		"includedir=$(call escaped,$(INCLUDEDIR))" \
		'' \
		'Name: cyclometer' \
		'Description: CPU performance counters for named regions of a program' \
		'Version: $(VERSION)' \
		'Cflags: -I$${includedir}' \
		'Libs: -L$${libdir} -lcyclometer' \
		"Libs.private: $$(sed 's/-lgcc_s *//g' "$(OUT)/native-static-libs")" \
		>"$(DESTDIR)$(LIBDIR)/pkgconfig/cyclometer.pc"
	chmod 644 "$(DESTDIR)$(LIBDIR)/pkgconfig/cyclometer.pc"
