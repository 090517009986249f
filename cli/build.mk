# ebpf/report is plain C. The command needs it to run `compare` where the tracer is not built.
CLI_OBJECTS := $(call objects,$(wildcard cli/*.c cli/*/*.c ebpf/report/*.c) $(SHARED_SOURCES))

all: $(BUILD)/writefold

$(BUILD)/writefold: $(CLI_OBJECTS)
	$(LINK) $^ -o $@
