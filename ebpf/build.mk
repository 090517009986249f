# The tracer is built where its tools are there. TRACER=0 leaves it out, and TRACER=1 insists.
BPF_CLANG ?= clang
ifndef BPFTOOL
BPFTOOL := $(shell PATH="$$PATH:/usr/local/sbin:/usr/sbin:/sbin"; command -v bpftool || echo bpftool)
endif

# $(call unless,COMMAND,TEXT) is TEXT if COMMAND fails.
unless = $(shell { $(1); } >/dev/null 2>&1 || echo '$(2)')
ifndef TRACER
TRACER_LACKS := $(strip \
	$(call unless,$(BPF_CLANG) -target bpf -fsyntax-only -x c /dev/null,clang) \
	$(call unless,$(BPFTOOL) version,bpftool) \
	$(call unless,$(CC) $(CPPFLAGS) $(LDFLAGS) ebpf/have_libbpf.c -o /dev/null -lbpf,libbpf-dev))
TRACER := $(if $(TRACER_LACKS),0,1)
endif

.PHONY: no-tracer
no-tracer:
	@echo 'Not building writefold-trace, which needs: $(TRACER_LACKS). All else works without it.'

all: $(if $(TRACER_LACKS),no-tracer) $(if $(filter 1,$(TRACER)),$(BUILD)/writefold-trace)

BPF_OBJECTS := $(patsubst ebpf/bpf/%.c,$(BUILD)/bpf/%.o,$(wildcard ebpf/bpf/*.bpf.c)) \
	$(BUILD)/bpf/sends.direct.o
LOADER_OBJECTS := $(call objects,$(wildcard ebpf/loader/*.c))
# The replay runs the shim's own policy.
REPLAY_OBJECTS := $(call objects,$(wildcard ebpf/replay/*.c shim/policy/*.c))
BPF_ARCH = $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86)
BPF_FLAGS = -target bpf -O2 -g -ffreestanding -fdebug-prefix-map=$(CURDIR)=. -Wall -Wshadow \
	$(if $(filter 1,$(WERROR)),-Werror) -D__TARGET_ARCH_$(BPF_ARCH) -Ishim -I. \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch 2>/dev/null)

$(BUILD)/bpf/%.bpf.o: ebpf/bpf/%.bpf.c
	@mkdir -p $(@D)
	$(BPF_CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/bpf/%.direct.o: ebpf/bpf/%.bpf.c
	@mkdir -p $(@D)
	$(BPF_CLANG) $(BPF_FLAGS) -DDIRECT_READS -MMD -MP -c $< -o $@

# The generated code is marked for clang-tidy, which does not see that libbpf frees the skeleton.
$(BUILD)/bpf/programs.skel.h: $(BPF_OBJECTS)
	$(BPFTOOL) gen object $(@D)/programs.o $^
	echo '/* NOLINTBEGIN */' >$@
	$(BPFTOOL) gen skeleton $(@D)/programs.o name programs >>$@
	echo '/* NOLINTEND */' >>$@

$(LOADER_OBJECTS): PROJECT_CPPFLAGS += -isystem $(BUILD)/bpf
$(LOADER_OBJECTS): $(BUILD)/bpf/programs.skel.h

# An archive, so that the tracer takes from the command only what it calls.
$(BUILD)/obj/cli.a: $(filter-out %/main.o,$(CLI_OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/writefold-trace: $(LOADER_OBJECTS) $(REPLAY_OBJECTS) $(BUILD)/obj/cli.a
	$(LINK) $^ -o $@ -lbpf
