# The plug-ins parquet and arrow are plain C and are always built. The program that they run links
# Apache Arrow, and is built if that is in ARROW_PREFIX (see scripts/arrow) or pkg-config finds it.

ARROW_PREFIX ?= /opt/pg_haul-arrow
ARROW_OLDEST = 22

ifneq ($(wildcard $(ARROW_PREFIX)/include/parquet/arrow/reader.h),)
ARROW_CPPFLAGS := -idirafter $(ARROW_PREFIX)/include
ARROW_LIBS := -L$(ARROW_PREFIX)/lib -Xlinker -rpath=$(ARROW_PREFIX)/lib -lparquet -larrow
else ifeq ($(shell pkg-config --atleast-version=$(ARROW_OLDEST) parquet 2>/dev/null && echo yes),yes)
ARROW_CPPFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags parquet))
ARROW_LIBS := $(shell pkg-config --libs parquet) \
	-Xlinker -rpath=$(shell pkg-config --variable=libdir parquet)
endif

ARROW_OUT := $(SHARED)/formats/arrow
ARROW_PROGRAM := $(SHARED)/formats/pg_haul_arrow
ARROW_PROGRAM_OBJS := $(call objects,$(SHARED),formats/arrow/program)
ARROW_PLUGINS := $(SHARED)/formats/parquet.so $(SHARED)/formats/arrow.so
ARROW_SHARED_OBJS := $(patsubst %.c,$(SHARED)/%.o, \
	$(filter-out %_entry.c %_variant.c,$(wildcard formats/arrow/*.c)))

PLUGINS += $(ARROW_PLUGINS) $(if $(ARROW_LIBS),$(ARROW_PROGRAM))
LINT_CPPFLAGS += $(ARROW_CPPFLAGS)
LINT_UNREADABLE += $(if $(ARROW_LIBS),,$(call sources,formats/arrow/program))

$(ARROW_PLUGINS): $(SHARED)/formats/%.so: $(ARROW_OUT)/%_entry.o $(ARROW_OUT)/%_variant.o \
		$(ARROW_SHARED_OBJS) $(SUPPORT)
	$(CC) -shared $^ $(HAUL_LDFLAGS) -Wl,-Bsymbolic -lm -o $@

$(ARROW_PROGRAM_OBJS): $(call record,$(SHARED)/arrow.flags,$(ARROW_LIBS)) $(FLAGS_RECORD)

$(ARROW_OUT)/program/%.o: formats/arrow/program/%.c
	@mkdir -p $(@D)
	$(CC) $(HAUL_CPPFLAGS) $(ARROW_CPPFLAGS) $(HAUL_CFLAGS) -c $< -o $@

# The shim only passes calls on, and Arrow's headers are slow to optimise.
$(ARROW_OUT)/program/%.o: formats/arrow/program/%.cc
	@mkdir -p $(@D)
	$(CXX) -std=c++20 $(ARROW_CPPFLAGS) $(CODE_FLAGS) -O0 -g1 $(WARNINGS) -MMD -MP -c $< -o $@

$(ARROW_PROGRAM): $(ARROW_PROGRAM_OBJS) $(ARROW_OUT)/protocol.o
	$(CXX) $^ $(HAUL_LDFLAGS) $(ARROW_LIBS) -Wl,--allow-shlib-undefined -o $@
