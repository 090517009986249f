BENCH_PROGRAMS := $(BUILD)/bench/request-load $(BUILD)/bench/pool-server

.PHONY: bench-programs
test-programs: bench-programs
bench-programs: $(BENCH_PROGRAMS)

$(BUILD)/obj/tests/bench/%.o: PROJECT_CPPFLAGS += -Iexamples

$(BUILD)/bench/request-load: $(call objects,tests/bench/programs/request_load.c) \
	$(EXAMPLE_MEASURING)
$(BUILD)/bench/pool-server: $(call objects,tests/bench/programs/pool_server.c)

$(BENCH_PROGRAMS): $(EXAMPLE_COMMON)
	@mkdir -p $(@D)
	$(LINK) -pthread $^ -o $@
