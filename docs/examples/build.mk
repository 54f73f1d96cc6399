# The examples, and the demo that runs one.

EXAMPLES := $(addprefix $(BUILD)/examples/,checksum search bfs lookup)
VERIFY_CRC := $(BUILD)/tests/kernels/verify-crc

PRODUCTS += $(EXAMPLES)

NEEDS_demo = $(GPU_NEEDS:%=%?)

$(EXAMPLES): $(BUILD)/examples/%: $(BUILD)/obj/docs/examples/%.o $(STATIC_LIB)
	$(LINK) $(CJSON_LIBS)

$(EXAMPLES:%=%-hip): $(BUILD)/examples/%: $(BUILD)/obj/docs/examples/%.o $(STATIC_LIB)
	$(link_hip)

$(EXAMPLES:%=%-cuda): $(BUILD)/examples/%: $(BUILD)/obj/docs/examples/%.o $(STATIC_LIB)
	$(link_cuda)

$(addprefix $(BUILD)/examples/,bfs bfs-hip bfs-cuda): $(BUILD)/obj/docs/examples/edge_list.o

$(VERIFY_CRC): $(BUILD)/obj/tests/kernels/verify_crc.o
	$(LINK)

.PHONY: hip cuda demo

hip: $(EXAMPLES:%=%-hip)

cuda: $(EXAMPLES:%=%-cuda)

demo:
	@$(MAKE) -j$(JOBS) all $(VERIFY_CRC) $(GPU_SUFFIX:%=$(BUILD)/examples/checksum%)
	@$(if $(FOUND_GPU),$(if $(GPU),,echo "There is a GPU ($(FOUND_GPU)) but no compiler for it."))
	@docs/examples/demo $(BUILD) "$(GPU_SUFFIX)" "$$DEMO_FILE"
