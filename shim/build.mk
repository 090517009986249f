# What the command and the tracer share with the library.
SHARED_SOURCES := $(addprefix shim/base/,settings.c values.c ports.c text.c counters.c control.c)
SHIM_SOURCES := $(wildcard shim/base/*.c shim/core/*.c shim/hooks/*.c)

# The hooks define the very names that fortified and large-file headers would rename.
SHIM_CFLAGS := -fPIC -fvisibility=hidden -fno-plt -ftls-model=initial-exec \
	-fasynchronous-unwind-tables -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS \
	$(if $(filter 0,$(USDT)),-DWRITEFOLD_NO_USDT)
SHIM_LDFLAGS := -shared -pthread -Wl,-soname,libwritefold.so -Wl,-z,now,-z,relro,-z,nodelete \
	-Wl,-z,noexecstack -Wl,--version-script=shim/exports.map
SHIM_OBJECTS := $(patsubst %.c,$(BUILD)/pic/%.o,$(SHIM_SOURCES))

all: $(BUILD)/libwritefold.so

$(BUILD)/pic/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(SHIM_CFLAGS) -c $< -o $@

$(BUILD)/libwritefold.so: $(SHIM_OBJECTS) shim/exports.map
	$(LINK) $(SHIM_LDFLAGS) $(SHIM_OBJECTS) -o $@ -ldl
