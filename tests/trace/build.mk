test-programs: $(BUILD)/tests/trace/static-sender $(BUILD)/tests/trace/own-calls

$(BUILD)/tests/trace/static-sender: $(call objects,tests/trace/static_sender.c)
	@mkdir -p $(@D)
	$(LINK) -static $^ -o $@

$(BUILD)/tests/trace/own-calls: $(call objects,tests/trace/own_calls.c)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@ -luring
