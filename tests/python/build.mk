# The binding's tests load the library into Python, so they run on the plain build only.

STAND_IN := $(BUILD)/tests/python/stand-in.so

TEST_PROGRAMS += $(if $(SANITIZE),,$(STAND_IN))

$(BUILD)/obj/tests/python/stand_in.o: ALL_CFLAGS += -fPIC

$(STAND_IN): $(BUILD)/obj/tests/python/stand_in.o $(SHARED_LIB)
	$(LINK) -shared -L$(BUILD)/lib -Wl,-rpath,$(abspath $(BUILD)/lib) -lemberq
