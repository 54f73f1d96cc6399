# Release 0.1.0, from git's history, compiled with today's flags and none of today's libq in reach.
# $(RELEASED) is laid out as $(BUILD) is. This file sorts before the folders that use it.

RELEASE := c1c3f2159a936bd6586ca999b723b30a56cab729
HAS_RELEASE := $(shell git cat-file -t $(RELEASE) 2>/dev/null)
RELEASED := $(BUILD)/released
RELEASED_TREE := $(RELEASED)/source
RELEASED_OBJ := $(BUILD)/obj/$(RELEASED_TREE)
RELEASED_PATHS := client daemon libq docs/examples tests/kernels tests/support \
	tests/soak/tables.h
RELEASED_SOURCES := $(if $(HAS_RELEASE), \
	$(filter %.c,$(shell git ls-tree -r --name-only $(RELEASE) $(RELEASED_PATHS))))

# $(call released_objects,PATTERNS), of the release's sources.
released_objects = $(patsubst %.c,$(RELEASED_OBJ)/%.o,$(filter $(1),$(RELEASED_SOURCES)))

RELEASED_LIB_OBJECTS := $(call released_objects,libq/%)
RELEASED_BRIDGE_OBJECTS := $(call released_objects,client/bridge/%)

$(RELEASED_TREE)/extracted: tests/0.1.0.mk
	$(call quiet,GIT) mkdir -p $(@D) && git archive -o $@.tar $(RELEASE) $(RELEASED_PATHS) && \
		tar -xmf $@.tar -C $(@D) && rm $@.tar && touch $@

$(RELEASED_SOURCES:%=$(RELEASED_TREE)/%): | $(RELEASED_TREE)/extracted ;

# A newer compiler's warnings about a release cannot be mended.
$(RELEASED_OBJ)/%.o: ALL_CPPFLAGS = -w -D_GNU_SOURCE -DRELEASED \
	$(addprefix -I$(RELEASED_TREE)/,libq/include libq client tests) -Itests \
	$(CPPFLAGS) $(LIBRARY_CPPFLAGS)

$(RELEASED_LIB_OBJECTS): ALL_CFLAGS += $(LIB_CFLAGS)

$(RELEASED)/lib/libemberq.a: $(RELEASED_LIB_OBJECTS)
	$(call quiet,AR) mkdir -p $(@D) && $(PARTIAL_LINK) -o $(RELEASED_OBJ)/emberq.o $^ && \
		$(OBJCOPY) --localize-hidden $(RELEASED_OBJ)/emberq.o && \
		rm -f $@ && $(AR) rcs $@ $(RELEASED_OBJ)/emberq.o

$(RELEASED)/lib/$(SONAME): $(RELEASED_LIB_OBJECTS)
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script=$(RELEASED_TREE)/libq/libemberq.map \
		$(CJSON_LIBS)

$(RELEASED)/bin/emberqd: $(call released_objects,daemon/% libq/core/% libq/util/%)
	$(LINK) $(UV_LIBS) $(CJSON_LIBS)

$(RELEASED)/bin/emberq: $(filter-out $(RELEASED_BRIDGE_OBJECTS), \
		$(call released_objects,client/% libq/util/folder.c libq/util/units.c)) \
		$(RELEASED)/lib/libemberq.a
	$(LINK) $(CJSON_LIBS)

$(RELEASED)/bin/emberq-bridge: $(RELEASED_BRIDGE_OBJECTS) $(call released_objects,client/notice.c \
		client/report.c client/suggest.c client/format/utf8.c libq/util/units.c) \
		$(RELEASED)/lib/libemberq.a
	$(LINK) $(NATS_LIBS) $(CJSON_LIBS)

# Any other source is one of today's tests, which is compiled with the release's headers too.
$(RELEASED_TREE)/tests/%.c: tests/%.c | $(RELEASED_TREE)/extracted
	@mkdir -p $(@D) && cp $< $@
