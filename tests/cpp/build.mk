# The CMocka programs in C++. The one with kernels is also a part of gpu-check and of the kit.

ifeq ($(origin CXX),default)
CXX = $(patsubst cc,c++,$(subst gcc,g++,$(subst clang,clang++,$(CC))))
endif

CPP_TESTS := $(patsubst %.cpp,$(BUILD)/%,$(wildcard tests/cpp/test_*.cpp))
CPP_KERNEL_TEST := $(BUILD)/tests/cpp/test_cpp_threads
CPP_STANDARD := c++17

TEST_PROGRAMS += $(CPP_TESTS)

# Optimising takes longer than all the rest, so only the plain build's kernels get it.
CPP_LEVEL := -O0
$(BUILD)/obj/tests/cpp/test_cpp_threads.o: CPP_LEVEL := $(if $(SANITIZE),-O0)

# It compares with std::atomic_ref.
$(BUILD)/obj/tests/cpp/test_host.o tidy/tests/cpp/test_host.cpp: CPP_STANDARD := c++2a

tidy/tests/cpp/probe.cpp: CPP_STANDARD := c++2a
tidy/tests/cpp/probe.cpp: TIDY_FLAGS += -D__global__=

# One target of each vendor shows that it builds. The tests in C have the rest.
$(BUILD)/obj/tests/cpp/test_cpp_threads-hip.o: USUAL_HIP_ARCHS = gfx90a
$(BUILD)/obj/tests/cpp/test_cpp_threads-cuda.o: USUAL_CUDA_ARCHS = sm_90

$(BUILD)/obj/%.o: %.cpp $(BUILD)/flags/c
	$(call quiet,CXX) mkdir -p $(@D) && $(CXX) $(ALL_CPPFLAGS) -std=$(CPP_STANDARD) -pthread \
		$(WARNINGS) -Wpedantic $(SANITIZER_FLAGS) $(CFLAGS) $(CPP_LEVEL) -MMD -MP -c -o $@ $<

$(CPP_TESTS): private override CC := $(CXX)
$(CPP_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(SUPPORT_OBJECTS) $(LIB_OBJECTS)
	$(LINK) $(CMOCKA_LIBS) $(CJSON_LIBS) -ldl
