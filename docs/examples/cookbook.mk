# The cookbook's kernel, built three ways like the other examples.

COLLATZ := $(BUILD)/examples/collatz
COLLATZ_OBJECT := $(BUILD)/obj/docs/examples/cookbook/collatz

PRODUCTS += $(COLLATZ)

hip: $(COLLATZ)-hip

cuda: $(COLLATZ)-cuda

$(COLLATZ): $(COLLATZ_OBJECT).o $(STATIC_LIB)
	$(LINK) $(CJSON_LIBS)

$(COLLATZ)-hip: $(COLLATZ_OBJECT)-hip.o $(STATIC_LIB)
	$(link_hip)

$(COLLATZ)-cuda: $(COLLATZ_OBJECT)-cuda.o $(STATIC_LIB)
	$(link_cuda)
