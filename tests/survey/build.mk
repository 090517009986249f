bench-programs: $(BUILD)/survey/line-fanout-load

$(BUILD)/obj/tests/survey/%.o: PROJECT_CPPFLAGS += -Iexamples

# The examples' fan-out client, with another table of protocols.
$(BUILD)/survey/line-fanout-load: $(call objects,tests/survey/clients/line_protocols.c \
		$(filter-out %/protocol.c,$(wildcard examples/load/*.c))) \
		$(EXAMPLE_MEASURING) $(EXAMPLE_COMMON)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@
