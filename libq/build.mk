# libemberq. The daemon links the core's objects; everything else sees only the public calls.

SONAME := libemberq.so.0
OBJCOPY ?= objcopy

CORE_OBJECTS := $(call objects,$(wildcard libq/core/*.c libq/util/*.c))
LIB_OBJECTS := $(CORE_OBJECTS) $(call objects,$(wildcard libq/api/*.c libq/host/*.c))
STATIC_LIB := $(BUILD)/lib/libemberq.a
SHARED_LIB := $(BUILD)/lib/libemberq.so
SYMBOL_MAP := $(wildcard libq/libemberq.map)

PRODUCTS += $(STATIC_LIB) $(SHARED_LIB)
PACKAGES += libcjson-dev

$(LIB_OBJECTS): ALL_CFLAGS += -fPIC -fvisibility=hidden -fno-semantic-interposition

# One object with its inner symbols made local, so that none can clash with a program's.
$(STATIC_LIB): $(LIB_OBJECTS)
	$(call quiet,AR) mkdir -p $(@D) && $(LD) -r -o $(BUILD)/obj/emberq.o $^ && \
		$(OBJCOPY) --localize-hidden $(BUILD)/obj/emberq.o && \
		rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/emberq.o

$(BUILD)/lib/libemberq.so.$(VERSION): $(LIB_OBJECTS) $(SYMBOL_MAP)
	$(LINK) -shared -Wl,-soname,$(SONAME) $(SYMBOL_MAP:%=-Wl,--version-script=%) $(CJSON_LIBS)

$(SHARED_LIB): $(BUILD)/lib/libemberq.so.$(VERSION)
	@ln -sf $(<F) $(@D)/$(SONAME) && ln -sf $(SONAME) $@
