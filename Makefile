# Builds the extension, the format plug-ins and the command for the server that PG_CONFIG names.
#
#   make [PG_CONFIG=...] [WERROR=1] [FAULTS=1] [COPT='more flags'] [BUILD=folder]
#   make install [DESTDIR=...]
#
# FAULTS compiles the extension's fault-injection points in, for tests only.
#
# Sources are found by folder, so a new file needs no edit here. PGXS supplies the installation's
# folders, but not the compiler or its flags: a packaged server remembers those of the machine
# that built it, and they may not exist on this one.

PG_CONFIG ?= pg_config
BUILD ?= build

EXTENSION = $(basename $(wildcard pg_haul.control))
DATA = $(wildcard sql/pg_haul--*.sql)

chosen_cc := $(CC)
chosen_cxx := $(CXX)
chosen_ar := $(AR)
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error "$(PG_CONFIG)" leads to no PGXS: install the server's development files, or set PG_CONFIG)
endif
override with_llvm := no
include $(PGXS)
CC := $(chosen_cc)
CXX := $(chosen_cxx)
AR := $(chosen_ar)

# What includes a server header is built once for each installation, under OUT. Two installations
# of one major can differ, in assertions for one. The rest is built once, under SHARED.
OUT := $(BUILD)/pg$(MAJORVERSION)-$(firstword $(shell echo '$(includedir_server)' | cksum))
OUT := $(OUT)$(if $(FAULTS),-faults)
SHARED := $(BUILD)/shared

sources = $(sort $(shell find $(1) -name '*.c' -o -name '*.cc' 2>/dev/null))
objects = $(patsubst %,$(1)/%.o,$(basename $(call sources,$(2))))

CORE_OBJS := $(call objects,$(SHARED),src/core)
SERVER_OBJS := $(call objects,$(OUT),src/server)
CLI_OBJS := $(call objects,$(OUT),src/cli)
CORE := $(SHARED)/libhaul.a
UNIT_TESTS := $(patsubst %.c,$(SHARED)/%,$(wildcard test/unit/test_*.c))

# ---- Flags ----

WARNINGS = -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wpointer-arith \
	-Wvla -Wformat-security $(if $(WERROR),-Werror)
CODE_FLAGS = -O2 -g -fPIC -pthread -fno-strict-aliasing -fwrapv -ffp-contract=off $(COPT)
HAUL_CPPFLAGS = -D_GNU_SOURCE -Iinclude -Isrc
HAUL_CFLAGS = -std=gnu11 $(CODE_FLAGS) $(WARNINGS) -Wmissing-prototypes -MMD -MP
HAUL_CXXFLAGS = -std=c++17 -fno-exceptions -fno-rtti $(CODE_FLAGS) $(WARNINGS) -MMD -MP
HAUL_LDFLAGS = -pthread -Wl,--as-needed -Wl,-z,relro -Wl,-z,now $(COPT)
CORE_LIBS = -lzstd -llz4 -lz -lm -ldl

# The installation's general include folder comes after the system's, because a conda prefix has
# its own zstd.h and iconv.h there, and we link the system's libraries.
SERVER_CPPFLAGS = -isystem $(includedir_server) -idirafter $(includedir) -idirafter $(OUT)/shim \
	$(if $(FAULTS),-DHAUL_FAULTS)

# scripts/lint reads every source with these. A build.mk may add to them.
LINT_CPPFLAGS = $(HAUL_CPPFLAGS) $(SERVER_CPPFLAGS) -DHAUL_FAULTS

# libpq and Ryu are named by path for the same reason.
pg_library = $(firstword $(wildcard $(pkglibdir)/$(1) $(libdir)/$(1)) -l:$(1))
CLI_LIBS = $(call pg_library,libpq.so) $(call pg_library,libpgcommon.a) \
	$(call pg_library,libpgport.a) -Wl,--allow-shlib-undefined \
	$(if $(filter /usr/lib /usr/lib64 /usr/lib/%-linux-gnu,$(libdir)),,-Xlinker -rpath=$(libdir))

# $(call record,FILE,TEXT) names a file that changes only when TEXT does. Depending on it rebuilds
# after a change of flags, and relinks after a source file is removed.
record = $(shell mkdir -p $(dir $(1)); echo '$(2)' | cmp -s - $(1) || echo '$(2)' >$(1))$(1)
FLAGS_RECORD := $(call record,$(SHARED)/flags,$(CC) $(CODE_FLAGS))

# ---- Core ----

$(SHARED)/src/core/%.o: src/core/%.c $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(CC) $(HAUL_CPPFLAGS) $(HAUL_CFLAGS) -fvisibility=hidden -c $< -o $@

$(SHARED)/src/core/%.o: src/core/%.cc $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(CXX) $(HAUL_CPPFLAGS) $(HAUL_CXXFLAGS) -fvisibility=hidden -c $< -o $@

$(CORE): $(CORE_OBJS) $(call record,$(SHARED)/core.list,$(CORE_OBJS))
	@rm -f $@
	$(AR) qcs $@ $(CORE_OBJS)

$(SHARED)/test/unit/%: test/unit/%.c $(CORE)
	@mkdir -p $(@D)
	$(CC) $(HAUL_CPPFLAGS) $(HAUL_CFLAGS) $< $(CORE) $(HAUL_LDFLAGS) -lcmocka $(CORE_LIBS) -o $@

# ---- The extension and the command ----

# conda-forge's PostgreSQL 18 includes this header, which current glibc no longer has.
$(OUT)/shim/xlocale.h:
	@mkdir -p $(@D)
	echo '#include <locale.h>' >$@

$(OUT)/%.o: %.c $(FLAGS_RECORD) $(includedir_server)/pg_config.h | $(OUT)/shim/xlocale.h
	@mkdir -p $(@D)
	$(CC) $(HAUL_CPPFLAGS) $(SERVER_CPPFLAGS) $(HAUL_CFLAGS) -fno-semantic-interposition -c $< -o $@

$(OUT)/pg_haul.so: $(SERVER_OBJS) $(CORE) $(call record,$(OUT)/server.list,$(SERVER_OBJS))
	$(CC) -shared $(SERVER_OBJS) $(CORE) $(HAUL_LDFLAGS) -Wl,-Bsymbolic $(CORE_LIBS) -o $@

$(OUT)/pg_haul: $(CLI_OBJS) $(CORE) $(call record,$(OUT)/cli.list,$(CLI_OBJS))
	$(CC) $(CLI_OBJS) $(CORE) $(HAUL_LDFLAGS) $(CLI_LIBS) $(CORE_LIBS) -lcrypto -o $@

$(OUT)/src/cli/plugins.o: HAUL_CPPFLAGS += $(PLUGIN_PATHS)
PLUGIN_PATHS = -DHAUL_PLUGINS='"$(pkglibdir)/pg_haul"' \
	-DHAUL_PLUGINS_FROM_BINDIR='"$(shell realpath -ms --relative-to=$(bindir) $(pkglibdir))/pg_haul"'

MODULE = $(if $(SERVER_OBJS),$(OUT)/pg_haul.so)
COMMAND = $(if $(CLI_OBJS),$(OUT)/pg_haul)

# ---- Format plug-ins ----

# Each folder of formats/ is one plug-in and sees only the public header. A folder with a build.mk
# brings its own rules, and adds what it makes to PLUGINS.
OWN_RULES := $(wildcard formats/*/build.mk)
PLAIN_FORMATS := $(filter-out $(dir $(OWN_RULES)),$(sort $(dir $(wildcard formats/*/*.c))))
PLUGINS := $(PLAIN_FORMATS:%/=$(SHARED)/%.so)
include $(OWN_RULES)

$(SHARED)/formats/%.o: formats/%.c $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -Iinclude $(HAUL_CFLAGS) -fno-semantic-interposition -c $< -o $@

define plugin_rule
$(SHARED)/$(1).so: $(call objects,$(SHARED),$(1))
	$$(CC) -shared $$^ $$(HAUL_LDFLAGS) -Wl,-Bsymbolic -lm -o $$@
endef
$(foreach folder,$(PLAIN_FORMATS:%/=%),$(eval $(call plugin_rule,$(folder))))

# ---- Targets ----

PUBLIC_HEADERS = $(wildcard include/pg_haul/*.h)
header_dir = $(includedir_server)/extension/pg_haul

# Shells look under PREFIX/share for a command in PREFIX/bin.
COMPLETION_DIR ?= $(dir $(bindir))share

# $(call put,MODE,FILES,FOLDER) installs, and leaves an unchanged file alone.
put = $(if $(2),install -C -D -m $(1) -t '$(DESTDIR)$(3)' $(2))

all: $(MODULE) $(COMMAND) $(PLUGINS)
core: $(CORE)
unit-tests: $(UNIT_TESTS)

install: install-built
install-built: all
	$(call put,755,$(MODULE),$(pkglibdir))
	$(call put,755,$(PLUGINS),$(pkglibdir)/pg_haul)
	$(call put,755,$(COMMAND),$(bindir))
	$(call put,644,$(PUBLIC_HEADERS),$(header_dir))
	$(call put,644,docs/pg_haul.1,$(mandir)/man1)
	$(call put,644,completion/bash/pg_haul,$(COMPLETION_DIR)/bash-completion/completions)
	$(call put,644,completion/zsh/_pg_haul,$(COMPLETION_DIR)/zsh/site-functions)

uninstall: uninstall-built
uninstall-built:
	rm -f '$(DESTDIR)$(pkglibdir)/pg_haul.so' '$(DESTDIR)$(bindir)/pg_haul'
	rm -f $(addprefix '$(DESTDIR)$(pkglibdir)'/pg_haul/,$(notdir $(PLUGINS)))
	rm -rf '$(DESTDIR)$(header_dir)'
	rm -f '$(DESTDIR)$(mandir)/man1/pg_haul.1' \
		'$(DESTDIR)$(COMPLETION_DIR)/bash-completion/completions/pg_haul' \
		'$(DESTDIR)$(COMPLETION_DIR)/zsh/site-functions/_pg_haul'

clean: clean-built
clean-built:
	rm -rf $(BUILD)

# For scripts: "make -s print-OUT" prints a variable.
print-%:
	@echo '$($*)'

.PHONY: core unit-tests install-built uninstall-built clean-built

-include $(shell find $(SHARED) $(OUT) -name '*.d' 2>/dev/null)
