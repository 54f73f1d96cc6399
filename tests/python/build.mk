# The binding's tests load the library into Python, so they run on the plain build only.

STAND_IN := $(BUILD)/tests/python/stand-in.so
STAND_IN_OBJECTS := $(call objects,tests/python/stand_in.c tests/python/doubling.c)

TEST_PROGRAMS += $(if $(SANITIZE),,$(STAND_IN))

$(STAND_IN_OBJECTS): ALL_CFLAGS += -fPIC

$(STAND_IN): $(STAND_IN_OBJECTS) $(SHARED_LIB)
	$(LINK) -shared -L$(BUILD)/lib -Wl,-rpath,$(abspath $(BUILD)/lib) -lemberq
