# The cookbook's kernels, built three ways like the other examples.

RECIPES := $(addprefix $(BUILD)/examples/,collatz solver steps)
RECIPE_OBJECTS := $(BUILD)/obj/docs/examples/cookbook

PRODUCTS += $(RECIPES)

hip: $(RECIPES:%=%-hip)

cuda: $(RECIPES:%=%-cuda)

$(RECIPES): $(BUILD)/examples/%: $(RECIPE_OBJECTS)/%.o $(STATIC_LIB)
	$(LINK) $(CJSON_LIBS)

$(RECIPES:%=%-hip): $(BUILD)/examples/%: $(RECIPE_OBJECTS)/%.o $(STATIC_LIB)
	$(link_hip)

$(RECIPES:%=%-cuda): $(BUILD)/examples/%: $(RECIPE_OBJECTS)/%.o $(STATIC_LIB)
	$(link_cuda)
