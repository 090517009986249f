UNIT_MODULES := $(SHARED_SOURCES) $(addprefix shim/sys/,kernel.c lock.c memory.c) \
	$(addprefix shim/core/,policy.c queue.c ready.c)
UNIT_PROGRAMS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))

test-programs: $(UNIT_PROGRAMS)

$(UNIT_PROGRAMS): $(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(call objects,$(UNIT_MODULES))
	@mkdir -p $(@D)
	$(LINK) $^ -o $@ -pthread -lcmocka

$(BUILD)/unit/round: $(call objects,shim/core/round.c shim/core/lane.c)
$(BUILD)/unit/machine_code: $(call objects,shim/process/machine_code.c)
