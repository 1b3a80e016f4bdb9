# Builds the extension, the format plug-ins and the command for the server that PG_CONFIG names.
#
#   make [PG_CONFIG=...] [WERROR=1] [FAULTS=1] [COPT='more flags'] [BUILD=folder]
#   make install | uninstall [PARTS=extension | command] [COMMAND_PREFIX=/usr/local] [DESTDIR=...]
#   make dist
#
# FAULTS compiles the extension's fault-injection points in, for tests only. docs/installing.md
# explains the rest.
#
# Sources are found by folder, so a new file needs no edit here. PGXS supplies the installation's
# folders, but not the compiler or its flags: a packaged server remembers those of the machine
# that built it, and they may not exist on this one.

PG_CONFIG ?= pg_config
BUILD ?= build
PARTS = extension command

ifneq ($(filter-out extension command,$(PARTS)),)
$(error PARTS is "extension", "command" or both)
endif
for_extension = $(if $(filter extension,$(PARTS)),$(1))
for_command = $(if $(filter command,$(PARTS)),$(1))

# PGXS installs and uninstalls these two.
EXTENSION = $(call for_extension,pg_haul)
DATA = $(call for_extension,$(wildcard sql/pg_haul--*.sql))

chosen_cc := $(CC)
chosen_cxx := $(CXX)
chosen_ar := $(AR)
PGXS := $(shell $(PG_CONFIG) --pgxs)
# Debian's client packages bring pg_config and PGXS, but no headers.
ifeq ($(and $(wildcard $(PGXS)),$(wildcard $(shell $(PG_CONFIG) --includedir-server)/postgres.h)),)
$(error "$(PG_CONFIG)" leads to no server development files: install them (on Debian, \
	postgresql-server-dev-N), or set PG_CONFIG)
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

SUPPORT_OBJS := $(call objects,$(SHARED),src/support)
CORE_OBJS := $(call objects,$(SHARED),src/core) $(SUPPORT_OBJS)
SERVER_OBJS := $(call objects,$(OUT),src/server)
CLI_OBJS := $(call objects,$(OUT),src/cli)
SUPPORT := $(SHARED)/libsupport.a
CORE := $(SHARED)/libhaul.a

# ---- Where things are installed ----

# The server looks for plug-ins in this folder and no other; the command follows a change.
PLUGIN_DIR = $(pkglibdir)/pg_haul
HEADER_DIR = $(includedir_server)/extension/pg_haul
COMMAND_DIR = $(if $(COMMAND_PREFIX),$(COMMAND_PREFIX)/bin,$(bindir))
MANUAL_DIR = $(if $(COMMAND_PREFIX),$(COMMAND_PREFIX)/share/man,$(mandir))

# Shells look under PREFIX/share for a command in PREFIX/bin.
COMPLETION_DIR ?= $(dir $(COMMAND_DIR))share
BASH_DIR = $(COMPLETION_DIR)/bash-completion/completions
ZSH_DIR = $(COMPLETION_DIR)/zsh/site-functions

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

# Calls skip the linker's stubs, each of which is one more miss of the cache for a small statement.
DIRECT_CALLS = -fno-semantic-interposition -fno-plt

# scripts/lint reads every source with these. A build.mk may add to them.
LINT_CPPFLAGS = $(HAUL_CPPFLAGS) $(SERVER_CPPFLAGS) -DHAUL_FAULTS

# libpq and Ryu are named by path for the same reason.
pg_library = $(firstword $(wildcard $(pkglibdir)/$(1) $(libdir)/$(1)) -l:$(1))
CLI_LIBS = $(call pg_library,libpq.so) $(call pg_library,libpgcommon.a) \
	$(call pg_library,libpgport.a) -Wl,--allow-shlib-undefined \
	$(if $(filter /usr/lib /usr/lib64 /usr/lib/%-linux-gnu,$(libdir)),,-Xlinker -rpath=$(libdir))

# Only the command links these, so no network code enters the server. If the installation's
# folder has a libcurl, that is the one which the loader will find.
CLI_LIBS += $(call pg_library,libcurl.so) -larchive -llzma -lexpat -lxlsxwriter -lcrypto

# $(call record,FILE,TEXT) names a file that changes only when TEXT does. Depending on it rebuilds
# after a change of flags, and relinks after a source file is removed. Its folder is made at once.
define record_rule
$(1): always
	@mkdir -p $$(@D); echo '$(2)' | cmp -s - $$@ || echo '$(2)' >$$@
endef
record = $(shell mkdir -p $(dir $(1)))$(eval $(record_rule))$(1)
FLAGS_RECORD := $(call record,$(SHARED)/flags,$(CC) $(CODE_FLAGS))

# A package's headers keep the time they were built at, so a new minor version can look old.
SERVER_RECORD := $(call record,$(OUT)/version,$(VERSION)) $(includedir_server)/pg_config.h

# ---- Support and core ----

$(SHARED)/src/%.o: src/%.c $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(CC) $(HAUL_CPPFLAGS) $(HAUL_CFLAGS) -fvisibility=hidden -c $< -o $@

$(SHARED)/src/%.o: src/%.cc $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(CXX) $(HAUL_CPPFLAGS) $(HAUL_CXXFLAGS) -fvisibility=hidden -c $< -o $@

# The core's archive has src/support in it, so the extension and the command link only that one.
$(SUPPORT): $(SUPPORT_OBJS) $(call record,$(SHARED)/support.list,$(SUPPORT_OBJS))
$(CORE): $(CORE_OBJS) $(call record,$(SHARED)/core.list,$(CORE_OBJS))
$(SUPPORT) $(CORE):
	@rm -f $@
	$(AR) qcs $@ $(filter %.o,$^)

$(SHARED)/test/unit/%: test/unit/%.c $(CORE)
	@mkdir -p $(@D)
	$(CC) $(HAUL_CPPFLAGS) $(HAUL_CFLAGS) $< $(CORE) $(HAUL_LDFLAGS) -lcmocka $(CORE_LIBS) -o $@

# ---- The extension and the command ----

# conda-forge's PostgreSQL 18 includes this header, which current glibc no longer has.
$(OUT)/shim/xlocale.h:
	@mkdir -p $(@D)
	echo '#include <locale.h>' >$@

$(OUT)/%.o: %.c $(FLAGS_RECORD) $(SERVER_RECORD) | $(OUT)/shim/xlocale.h
	@mkdir -p $(@D)
	$(CC) $(HAUL_CPPFLAGS) $(SERVER_CPPFLAGS) $(HAUL_CFLAGS) $(DIRECT_CALLS) -c $< -o $@

$(OUT)/pg_haul.so: $(SERVER_OBJS) $(CORE) $(call record,$(OUT)/server.list,$(SERVER_OBJS))
	$(CC) -shared $(SERVER_OBJS) $(CORE) $(HAUL_LDFLAGS) -Wl,-Bsymbolic $(CORE_LIBS) -o $@

$(OUT)/pg_haul: $(CLI_OBJS) $(CORE) $(call record,$(OUT)/cli.list,$(CLI_OBJS) $(CLI_LIBS))
	$(CC) $(CLI_OBJS) $(CORE) $(HAUL_LDFLAGS) $(CLI_LIBS) $(CORE_LIBS) -o $@

PLUGINS_FROM_COMMAND := $(shell realpath -ms --relative-to='$(COMMAND_DIR)' '$(PLUGIN_DIR)')
$(OUT)/src/cli/common/plugins.o: $(call record,$(OUT)/folders,$(PLUGIN_DIR) $(PLUGINS_FROM_COMMAND))
$(OUT)/src/cli/common/plugins.o: HAUL_CPPFLAGS += -DHAUL_PLUGINS='"$(PLUGIN_DIR)"' \
	-DHAUL_PLUGINS_FROM_BINDIR='"$(PLUGINS_FROM_COMMAND)"'

MODULE = $(call for_extension,$(OUT)/pg_haul.so)
COMMAND = $(call for_command,$(OUT)/pg_haul)

# ---- Format plug-ins ----

# Each folder of formats/ is one plug-in. It includes only the public header and src/support, and
# exports only its entry point. A folder with a build.mk brings its own rules, and adds what it makes
# to PLUGINS.
OWN_RULES := $(wildcard formats/*/build.mk)
PLAIN_FORMATS := $(filter-out $(dir $(OWN_RULES)),$(sort $(dir $(wildcard formats/*/*.c))))
PLUGINS := $(PLAIN_FORMATS:%/=$(SHARED)/%.so)
include $(OWN_RULES)

$(SHARED)/formats/%.o: formats/%.c $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(CC) $(HAUL_CPPFLAGS) $(HAUL_CFLAGS) -fvisibility=hidden -c $< -o $@

define plugin_rule
$(SHARED)/$(1).so: $(call objects,$(SHARED),$(1)) $(SUPPORT)
	$$(CC) -shared $$^ $$(HAUL_LDFLAGS) -Wl,-Bsymbolic -lm -o $$@
endef
$(foreach folder,$(PLAIN_FORMATS:%/=%),$(eval $(call plugin_rule,$(folder))))

# ---- Targets ----

# $(call each_installed,ACTION) calls ACTION with a mode, some files and their folder.
define each_installed
$(call $(1),755,$(PLUGINS),$(PLUGIN_DIR))
$(call $(1),755,$(MODULE),$(pkglibdir))
$(call $(1),644,$(call for_extension,$(wildcard include/pg_haul/*.h)),$(HEADER_DIR))
$(call $(1),755,$(COMMAND),$(COMMAND_DIR))
$(call $(1),644,$(call for_command,docs/pg_haul.1),$(MANUAL_DIR)/man1)
$(call $(1),644,$(call for_command,completion/bash/pg_haul),$(BASH_DIR))
$(call $(1),644,$(call for_command,completion/zsh/_pg_haul),$(ZSH_DIR))
endef

# An unchanged file is left alone, and a changed one is never rewritten under a running server.
put = $(if $(2),install -C -D -m $(1) -t '$(DESTDIR)$(3)' $(2))
remove = $(if $(2),rm -f $(addprefix '$(DESTDIR)$(3)'/,$(notdir $(2))))

all: $(MODULE) $(COMMAND) $(PLUGINS)

install: install-built
install-built: all
	$(call each_installed,put)

# Plug-ins that others installed stay, and with them their folder.
uninstall: uninstall-built
uninstall-built:
	$(call each_installed,remove)
	@rmdir '$(DESTDIR)$(PLUGIN_DIR)' '$(DESTDIR)$(HEADER_DIR)' 2>/dev/null || true

# The same commit always gives the same bytes: git takes times from the commit, and gzip adds none.
RELEASE = pg_haul-$(shell sed -n 's/^.define HAUL_VERSION "\(.*\)"/\1/p' src/core/base.h)
dist:
	@test -e .git || { echo 'make dist needs a git checkout' >&2; exit 1; }
	@git diff --quiet HEAD || echo 'The archive leaves out what is not committed.' >&2
	git -c tar.umask=022 -c tar.tar.gz.command='gzip -9n' archive --prefix=$(RELEASE)/ \
		-o $(BUILD)/$(RELEASE).tar.gz HEAD

clean: clean-built
clean-built:
	rm -rf $(BUILD)

# For scripts: "make -s print-OUT" prints a variable.
print-%:
	@echo '$($*)'

.PHONY: always install-built uninstall-built dist clean-built

-include $(shell find $(SHARED) $(OUT) -name '*.d' 2>/dev/null)
