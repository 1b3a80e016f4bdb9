# Rules for the fuzz targets, read after the Makefile: make -f Makefile -f test/fuzz/fuzz.mk.
# $(OUT)/fuzz/NAME is linked with FUZZ_MAIN, which is libFuzzer or else a replay of files.

FUZZ_MAIN ?= $(OUT)/test/fuzz/replay.o
FUZZ_SHARED := $(addprefix $(OUT)/test/fuzz/,fuzz.o reader.o writer.o)

# A target takes from this archive only what it calls. Of the plug-ins, which all define the same
# entry point, it gets the one that has its name.
FUZZ_PARTS := $(filter-out %/main.o,$(CLI_OBJS))
$(OUT)/fuzz/parts.a: $(FUZZ_PARTS) $(call record,$(OUT)/fuzz/parts.list,$(FUZZ_PARTS))
	@rm -f $@
	$(AR) qcs $@ $(FUZZ_PARTS)

# Only a target that includes a header of the command needs that built.
uses_command = $(shell grep -l 'include "cli/' test/fuzz/fuzz_$(1).c)

define fuzz_rule
$(OUT)/fuzz/$(1): $(OUT)/test/fuzz/fuzz_$(1).o $(FUZZ_SHARED) $(filter %.o,$(FUZZ_MAIN)) \
		$(call objects,$(SHARED),formats/$(1)) \
		$(if $(call uses_command,$(1)),$(OUT)/fuzz/parts.a) $(CORE)
	$$(CC) $$(filter %.o,$$^) $$(filter %.a,$$^) \
		$(filter-out %.o,$(FUZZ_MAIN)) $$(HAUL_LDFLAGS) $$(CLI_LIBS) $$(CORE_LIBS) -o $$@
endef
$(foreach name,$(patsubst test/fuzz/fuzz_%.c,%,$(wildcard test/fuzz/fuzz_*.c)),\
	$(eval $(call fuzz_rule,$(name))))

$(OUT)/fuzz/wire: $(addprefix $(ARROW_OUT)/,protocol.o convert.o list.o print.o number.o value.o \
	to_text.o vector.o)
