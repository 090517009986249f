# `make variant-NAME` builds the shim and its preload tests another way, into $(BUILD)/NAME.
# VARIANT_GOALS adds other files to build there, named as from within that folder.
VARIANTS := asan tsan musl aarch64
VARIANT_FILES = libwritefold.so faults/libwritefold.so preload/scenarios $(VARIANT_GOALS)

VARIANT_asan := CC=gcc CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'
# ThreadSanitizer warns of fences, which it cannot follow.
VARIANT_tsan := CC=gcc CFLAGS='-O1 -g -fsanitize=thread -Wno-tsan'
VARIANT_musl := CC=musl-gcc CFLAGS=-O2
VARIANT_aarch64 := CC=aarch64-linux-gnu-gcc CFLAGS=-O2

.PHONY: variants $(VARIANTS:%=variant-%)
variants: $(VARIANTS:%=variant-%)

$(VARIANTS:%=variant-%): variant-%:
	$(MAKE) BUILD=$(BUILD)/$* $(VARIANT_$*) $(addprefix $(BUILD)/$*/,$(VARIANT_FILES))
