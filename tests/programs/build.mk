# Each file in programs/ is a whole program. Some are built for musl too.
WHOLE := $(BUILD)/tests/programs
WHOLE_LINK_SOURCES := tests/programs/support/link.c tests/support/check.c tests/support/loopback.c
WHOLE_SUPPORT := tests/programs/support/program.c $(WHOLE_LINK_SOURCES)
WHOLE_SOURCES := $(wildcard tests/programs/programs/*.c)
WHOLE_PROGRAMS := $(WHOLE_SOURCES:tests/programs/programs/%.c=$(WHOLE)/%) \
	$(WHOLE)/ring_of_new_function
WHOLE_FOR_MUSL := $(addprefix $(WHOLE)/,bad_buffer killed_after_output other_names)

.PHONY: whole-programs whole-programs-for-musl
test-programs: whole-programs
whole-programs: $(WHOLE_PROGRAMS) $(if $(filter 1,$(MUSL)),whole-programs-for-musl) \
	$(addprefix $(WHOLE)/,liblink.so libforking.so cgo_writer TruncatedMapping.class)

whole-programs-for-musl:
	$(MAKE) --no-print-directory $(MUSL_SETTINGS) $(WHOLE_FOR_MUSL:$(BUILD)/%=$(BUILD)/musl/%)

# Optimised or fortified, a call that a program names could turn into another.
$(BUILD)/obj/tests/programs/programs/%.o: override CFLAGS += -O0 -fno-builtin -U_FORTIFY_SOURCE

# Lazy binding would take much of a small signal stack.
$(WHOLE_PROGRAMS): $(WHOLE)/%: $(BUILD)/obj/tests/programs/programs/%.o \
		$(call objects,$(WHOLE_SUPPORT))
	@mkdir -p $(@D)
	$(LINK) -pthread -Wl,-z,now $^ -o $@ $(WHOLE_LIBS_$*)

$(BUILD)/obj/tests/programs/programs/single_threaded.o: override CFLAGS += -fno-pie
WHOLE_LIBS_single_threaded := -no-pie
WHOLE_LIBS_forking_plugin_host := -rdynamic
WHOLE_LIBS_boehm := -lgc
WHOLE_LIBS_tls := -lssl -lcrypto
WHOLE_LIBS_ring = -Wl,-rpath,'$$ORIGIN'
WHOLE_LIBS_ring_of_new_function = $(WHOLE_LIBS_ring)
$(WHOLE)/ring $(WHOLE)/ring_of_new_function: $(WHOLE)/liburing.so.2

$(BUILD)/obj/tests/programs/programs/ring_of_new_function.o: tests/programs/programs/ring.c
	@mkdir -p $(@D)
	$(COMPILE) -DIMPORTS_NEW_FUNCTION -c $< -o $@

# Its calls of its own functions must not pass through the hooks.
$(WHOLE)/liburing.so.2: $(addprefix tests/programs/libraries/future_liburing.,c h map)
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -shared $(LDFLAGS) $< -o $@ -Wl,-soname,$(@F),-Bsymbolic \
		-Wl,--version-script=$(filter %.map,$^),--whole-archive -l:liburing.a -Wl,--no-whole-archive

$(WHOLE)/libforking.so: tests/programs/libraries/forking.c
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -shared $(LDFLAGS) $< -o $@

# For the programs in Python and Go.
$(WHOLE)/liblink.so: $(WHOLE_LINK_SOURCES) tests/programs/support/link.h
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -shared $(LDFLAGS) $(WHOLE_LINK_SOURCES) -o $@

$(WHOLE)/cgo_writer: tests/programs/programs/cgo_writer.go $(WHOLE)/liblink.so
	GOCACHE=$(abspath $(BUILD))/go GO111MODULE=off CGO_ENABLED=1 \
		CGO_LDFLAGS='-L$(abspath $(@D)) -Wl,-rpath,$(abspath $(@D)) -llink' go build -o $@ $<

$(WHOLE)/%.class: tests/programs/programs/%.java
	javac -Xlint:all -Werror -d $(@D) $<
