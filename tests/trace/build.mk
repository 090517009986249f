test-programs: $(BUILD)/tests/trace/static-sender

$(BUILD)/tests/trace/static-sender: $(call objects,tests/trace/static_sender.c)
	@mkdir -p $(@D)
	$(LINK) -static $^ -o $@
