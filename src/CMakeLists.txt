find_package(Threads REQUIRED)
tcemu_require_highway()
tcemu_require_json()
include(../cmake/tcemu-mpfr.cmake)
tcemu_require_multiprecision()
tcemu_require_toml()

# Highway includes each of these once for every target, so they are compiled alone.
set(vector_sources
  kernels/block_kernel.cpp
  kernels/elementwise.cpp
  kernels/fma_kernel.cpp
  kernels/group_kernel.cpp
  kernels/ordinary_kernel.cpp
  kernels/packed.cpp
  kernels/scaling.cpp)
add_library(tcemu STATIC ${vector_sources})
add_library(tcemu::tcemu ALIAS tcemu)
tcemu_set_flags(tcemu)
set_target_properties(tcemu PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(tcemu PUBLIC tcemu::core PRIVATE hwy::hwy tcemu::mpfr Threads::Threads)
tcemu_use_headers(tcemu nlohmann_json::nlohmann_json)
tcemu_use_headers(tcemu tcemu_multiprecision)
tcemu_use_headers(tcemu tomlplusplus::tomlplusplus)

# They run while the rounding mode is toward zero.
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  set_property(SOURCE ${vector_sources} APPEND PROPERTY COMPILE_OPTIONS -frounding-math)
endif()
if(TCEMU_BUILD_FUZZER)  # They parse nothing, and Clang takes many minutes to instrument them.
  set_property(SOURCE ${vector_sources} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=all)
endif()

tcemu_add_unit(tcemu kernels
  kernels/array.cpp
  kernels/gemm.cpp
  kernels/panel.cpp
  kernels/plan.cpp
  kernels/scheduler.cpp
  kernels/shapes.cpp
  kernels/targets.cpp
  kernels/tile.cpp
  kernels/views.cpp)
tcemu_add_unit(tcemu recipes
  quantize/loss.cpp
  quantize/named.cpp
  quantize/quantizer.cpp
  quantize/scale_rules.cpp
  quantize/tensor.cpp)
tcemu_add_unit(tcemu recipes
  recipes/check.cpp
  recipes/epilogue.cpp
  recipes/find.cpp
  recipes/gemm.cpp
  recipes/inputs.cpp
  recipes/program.cpp
  recipes/slices.cpp
  recipes/table.cpp
  recipes/walker.cpp)
tcemu_add_unit(tcemu analysis
  analysis/candidates.cpp
  analysis/compare.cpp
  analysis/differences.cpp
  analysis/exact.cpp
  analysis/explain.cpp
  analysis/grid.cpp
  analysis/identify.cpp
  analysis/sample.cpp
  analysis/signature.cpp)
tcemu_add_unit(tcemu conformance
  conformance/black_box.cpp
  conformance/checker.cpp
  conformance/discover.cpp
  conformance/features.cpp
  conformance/fit.cpp
  conformance/generators.cpp
  conformance/identify_vectors.cpp
  conformance/variations.cpp)
tcemu_add_unit(tcemu text COLD
  io/checkpoint.cpp
  io/input_file.cpp
  io/model_file.cpp
  io/npy.cpp
  io/numbers.cpp
  io/output_file.cpp
  io/paper_layout.cpp
  io/recipe_file.cpp
  io/safetensors.cpp
  io/stored_array.cpp
  io/tcv.cpp
  io/text_array.cpp
  io/text_table.cpp
  io/toml_table.cpp)
tcemu_add_unit(tcemu text COLD
  reports/comparison.cpp
  reports/explanation.cpp
  reports/identification.cpp
  reports/json.cpp
  reports/plot.cpp
  reports/words.cpp)

if(TCEMU_BUILD_CLI)
  add_subdirectory(cli)
endif()
