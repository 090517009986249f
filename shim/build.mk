# What the command and the tracer share with the library.
SHARED_SOURCES := $(wildcard shim/common/*.c)
SHIM_SOURCES := $(wildcard shim/*/*.c)

# The hooks define the very names that fortified and large-file headers would rename.
SHIM_CFLAGS := -fPIC -fvisibility=hidden -fno-plt -ftls-model=initial-exec \
	-fasynchronous-unwind-tables -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS \
	$(if $(filter 0,$(USDT)),-DWRITEFOLD_NO_USDT)
SHIM_LDFLAGS := -shared -pthread -Wl,-soname,libwritefold.so -Wl,-z,now,-z,relro,-z,nodelete \
	-Wl,-z,noexecstack -Wl,--version-script=shim/exports.map
# Before glibc 2.34, AIO and message queues are in librt, where their hooks must find them.
# Since then, and on musl, librt is empty and adds no dependency.
SHIM_LDLIBS := -ldl -Wl,--push-state,--no-as-needed -lrt -Wl,--pop-state
SHIM_OBJECTS := $(patsubst %.c,$(BUILD)/pic/%.o,$(SHIM_SOURCES))

all: $(BUILD)/libwritefold.so

# First of all, so that on another architecture this is the only error.
$(BUILD)/pic/platform.i: shim/sys/platform.h
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -E $< -o $@

$(BUILD)/pic/%.o: %.c | $(BUILD)/pic/platform.i
	@mkdir -p $(@D)
	$(COMPILE) $(SHIM_CFLAGS) -c $< -o $@

$(BUILD)/libwritefold.so: $(SHIM_OBJECTS) shim/exports.map
	$(LINK) $(SHIM_LDFLAGS) $(SHIM_OBJECTS) -o $@ $(SHIM_LDLIBS)
