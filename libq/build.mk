# libemberq. The daemon links the core's objects; everything else sees only the public calls.

SONAME := libemberq.so.0

# The compiler knows the tools for its target.
OBJCOPY ?= $(shell $(CC) $(CFLAGS) -print-prog-name=objcopy)
ifeq ($(origin AR),default)
AR = $(shell $(CC) $(CFLAGS) -print-prog-name=ar)
endif

CORE_OBJECTS := $(call objects,$(wildcard libq/core/*.c libq/common/*.c))
LIB_OBJECTS := $(filter-out %/recover.o %/watch.o,$(CORE_OBJECTS)) \
	$(call objects,$(wildcard libq/api/*.c libq/emulator/*.c libq/log/*.c))
STATIC_LIB := $(BUILD)/lib/libemberq.a
SHARED_LIB := $(BUILD)/lib/libemberq.so
SYMBOL_MAP := $(wildcard libq/libemberq.map)

PRODUCTS += $(STATIC_LIB) $(SHARED_LIB)

LIB_CFLAGS := -fPIC -fvisibility=hidden -fno-semantic-interposition

$(LIB_OBJECTS): ALL_CFLAGS += $(LIB_CFLAGS)

# Under -flto, gcc has to be told to make machine code here, where clang does so by itself.
PARTIAL_LINK = $(CC) $(filter-out -fsanitize% -fprofile% --coverage,$(CFLAGS)) -r -nostdlib $(shell \
	$(CC) -flinker-output=nolto-rel -E -x c /dev/null >/dev/null 2>&1 && echo -flinker-output=nolto-rel)

# One object with its inner symbols made local, so that none can clash with a program's.
$(STATIC_LIB): $(LIB_OBJECTS)
	$(call quiet,AR) mkdir -p $(@D) && $(PARTIAL_LINK) -o $(BUILD)/obj/emberq.o $^ && \
		$(OBJCOPY) --localize-hidden $(BUILD)/obj/emberq.o && \
		rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/emberq.o

$(BUILD)/lib/libemberq.so.$(VERSION): $(LIB_OBJECTS) $(SYMBOL_MAP)
	$(LINK) -shared -Wl,-soname,$(SONAME) $(SYMBOL_MAP:%=-Wl,--version-script=%) $(CJSON_LIBS)

$(SHARED_LIB): $(BUILD)/lib/libemberq.so.$(VERSION)
	@ln -sf $(<F) $(@D)/$(SONAME) && ln -sf $(SONAME) $@
