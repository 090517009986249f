CLI_TEST_PROGRAMS := $(BUILD)/tests/cli

test-programs: $(CLI_TEST_PROGRAMS)/tamper

$(CLI_TEST_PROGRAMS)/tamper: $(call objects,tests/cli/programs/tamper.c $(SHARED_SOURCES) \
		$(addprefix cli/,channel.c clock.c layout.c message.c process.c unicode.c))
	@mkdir -p $(@D)
	$(LINK) $^ -o $@
