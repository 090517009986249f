# The shim with fault injection beneath it: see faults/faults.h.
FAULTS_LIBRARY := $(BUILD)/faults/libwritefold.so
FAULTS_OBJECTS := $(SHIM_OBJECTS) $(BUILD)/pic/tests/preload/faults/faults.o

test-programs: $(FAULTS_LIBRARY)

$(FAULTS_LIBRARY): $(FAULTS_OBJECTS) shim/exports.map
	@mkdir -p $(@D)
	$(LINK) $(SHIM_LDFLAGS) -Wl,--wrap=kernel_sendmsg,--wrap=kernel_map,--wrap=pthread_create \
		$(FAULTS_OBJECTS) -o $@ -ldl

# One program holds all scenarios: see support/scenario.h.
SCENARIO_SOURCES := $(wildcard tests/preload/support/*.c tests/preload/scenarios/*.c)

test-programs: $(BUILD)/preload/scenarios $(BUILD)/preload/libneighbour.so

# Optimised or fortified, a call that a scenario names could turn into another.
$(call objects,$(SCENARIO_SOURCES)): override CFLAGS += -O0 -U_FORTIFY_SOURCE

$(BUILD)/preload/scenarios: $(call objects,$(SCENARIO_SOURCES) $(SHARED_SOURCES)) \
		| $(BUILD)/preload/libplugin.so
	@mkdir -p $(@D)
	$(LINK) -pthread -Wl,--enable-new-dtags,-rpath,'$$ORIGIN' $^ -o $@ -ldl -lrt

$(BUILD)/preload/lib%.so: tests/preload/libraries/%.c
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -shared $(LDFLAGS) $< -o $@
