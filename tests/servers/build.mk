JDK ?= $(firstword $(wildcard /usr/lib/jvm/java-17-openjdk-*))
JVM_HOSTS := $(addprefix $(BUILD)/tests/servers/,jvm-host jvm-host-with-jsig)

test-programs: $(JVM_HOSTS)

$(BUILD)/tests/servers/jvm-host-with-jsig: CHAINING := -ljsig
$(JVM_HOSTS): tests/servers/programs/jvm_host.c
	@mkdir -p $(@D)
	ln -sfn $(JDK) $(@D)/jdk
	$(COMPILE) -isystem $(JDK)/include -isystem $(JDK)/include/linux $< -o $@ -L$(JDK)/lib \
		-L$(JDK)/lib/server -Wl,-rpath,$(JDK)/lib:$(JDK)/lib/server,--no-as-needed $(CHAINING) -ljvm
