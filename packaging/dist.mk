# `make dist` packs an installation that needs nothing from the system that it is unpacked on: it
# has both libraries, and its programs are linked statically.
DIST := $(BUILD)/dist
ARCHIVE := $(DIST)/writefold-$(VERSION)-linux-$(MACHINE).tar.gz

# The linker only warns of a function that a static program would load from the system's glibc.
LINK_STATIC = $(LINK) -static -s -Wl,--fatal-warnings

ifneq ($(filter dist,$(MAKECMDGOALS)),)
ifneq ($(MUSL),1)
$(error The archive has a library for glibc and one for musl. Build it on a system with glibc and \
	with $(MUSL_CC) for $(MACHINE), which Debian has in musl-tools)
endif
STATIC_LIBBPF := $(shell pkg-config --static --libs libbpf 2>/dev/null || echo -lbpf -lelf -lz)
NO_STATIC_TRACER := $(if $(filter 1,$(TRACER)),$(call unless, \
	$(LINK_STATIC) $(CPPFLAGS) ebpf/have_libbpf.c -o /dev/null $(STATIC_LIBBPF),1),1)
endif

$(BUILD)/static/writefold: $(CLI_OBJECTS)
	@mkdir -p $(@D)
	$(LINK_STATIC) $^ -o $@

$(BUILD)/static/writefold-trace: $(LOADER_OBJECTS) $(REPLAY_OBJECTS) $(BUILD)/obj/cli.a
	@mkdir -p $(@D)
	$(LINK_STATIC) $^ -o $@ $(STATIC_LIBBPF)

dist: all $(BUILD)/static/writefold $(if $(NO_STATIC_TRACER),,$(BUILD)/static/writefold-trace)
	rm -rf $(DIST) $(if $(NO_STATIC_TRACER),$(BUILD)/static/writefold-trace)
	$(MAKE) --no-print-directory install DESTDIR=$(DIST) PREFIX=/opt/writefold \
		COMMAND_PROGRAM=$(BUILD)/static/writefold TRACER_PROGRAM=$(BUILD)/static/writefold-trace
	$(INSTALL) -D -m 644 LICENSE $(DIST)/opt/writefold/share/doc/writefold/LICENSE
	tar --create --gzip --file $(ARCHIVE) --sort=name --owner=0 --group=0 --numeric-owner \
		--directory $(DIST)/opt writefold
	rm -r $(DIST)/opt
	@echo 'Built $(ARCHIVE)$(if $(NO_STATIC_TRACER), without the tracer: that needs clang and \
		bpftool and a static libbpf)'
