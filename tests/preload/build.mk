# The shim with fault injection beneath it: see faults/faults.h.
FAULTS_LIBRARY := $(BUILD)/faults/libwritefold.so
FAULTS_OBJECTS := $(SHIM_OBJECTS) $(BUILD)/pic/tests/preload/faults/faults.o

test-programs: $(FAULTS_LIBRARY)

$(FAULTS_LIBRARY): $(FAULTS_OBJECTS) shim/exports.map
	@mkdir -p $(@D)
	$(LINK) $(SHIM_LDFLAGS) -Wl,--wrap=kernel_sendmsg,--wrap=kernel_map,--wrap=pthread_create \
		$(FAULTS_OBJECTS) -o $@ -ldl
