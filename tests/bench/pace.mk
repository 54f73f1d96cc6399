# `make bench-pace` shows what each heuristic of libq/api/pace.c gains, against a library without it.
# HEURISTICS='SPIN STRIDE' chooses some.

PACE := libq/api/pace.c
HEURISTICS := $(shell sed -n '/^enum heuristic/,/^}/s/^ *\([A-Z][A-Z_]*\).*/\1/p' $(PACE))

$(BUILD)/obj/pace/%.o: $(PACE) $(BUILD)/flags/c
	$(call quiet,CC) mkdir -p $(@D) && $(CC) $(ALL_CPPFLAGS) -DPACE_WITHOUT=$* $(ALL_CFLAGS) \
		$(LIB_CFLAGS) -MMD -MP -c -o $@ $<

# The objects keep their order, so that little else moves.
$(BUILD)/pace/%/lib/$(SONAME): $(subst $(call objects,$(PACE)),$(BUILD)/obj/pace/%.o,$(LIB_OBJECTS))
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script=$(SYMBOL_MAP) $(CJSON_LIBS)

# A trial takes the library and the daemon from the folder that it lies in.
$(BUILD)/pace/%/bench/trial: $(BUILD)/bench/trial $(BUILD)/pace/%/lib/$(SONAME)
	@mkdir -p $(@D) && cp $< $@ && ln -sfn ../../bin $(@D)/../bin

NEEDS_bench-pace = g++ python3

.PHONY: bench-pace

bench-pace:
	@$(MAKE) -j$(JOBS) all $(HEURISTICS:%=$(BUILD)/pace/%/bench/trial)
	@$(BENCH_DRIVER) $(HEURISTICS:%=--without %) $(BENCH)
