# What the programs of the preload, stress and micro suites all link.
TEST_SUPPORT_SOURCES := $(wildcard tests/support/*.c) cli/target/search.c $(SHARED_SOURCES)
