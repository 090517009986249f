EXAMPLE_COMMON := $(call objects,$(wildcard examples/common/*.c))
# The parts of a load client that know nothing of fan-out; the benchmark's client shares them.
EXAMPLE_MEASURING := $(call objects,$(wildcard examples/measure/*.c))

.PHONY: examples
all: examples
examples: $(BUILD)/examples/relay $(BUILD)/examples/fanout-load

$(BUILD)/obj/examples/%.o: PROJECT_CPPFLAGS += -Iexamples

$(BUILD)/examples/relay: $(call objects,$(wildcard examples/relay/*.c)) $(EXAMPLE_COMMON)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

$(BUILD)/examples/fanout-load: $(call objects,$(wildcard examples/load/*.c)) \
		$(EXAMPLE_MEASURING) $(EXAMPLE_COMMON)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@
