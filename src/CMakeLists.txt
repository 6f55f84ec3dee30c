find_package(Threads REQUIRED)
tcemu_require_highway()
tcemu_require_json()
tcemu_require_multiprecision()
tcemu_require_toml()

add_library(tcemu STATIC
  conformance/black_box.cpp
  conformance/checker.cpp
  conformance/discover.cpp
  conformance/features.cpp
  conformance/fit.cpp
  conformance/generators.cpp
  conformance/variations.cpp
  io/array.cpp
  io/checkpoint.cpp
  io/input_file.cpp
  io/model_file.cpp
  io/npy.cpp
  io/numbers.cpp
  io/output_file.cpp
  io/paper_layout.cpp
  io/recipe_file.cpp
  io/safetensors.cpp
  io/tcv.cpp
  io/toml_table.cpp
  kernels/block_kernel.cpp
  kernels/elementwise.cpp
  kernels/fma_kernel.cpp
  kernels/gemm.cpp
  kernels/group_kernel.cpp
  kernels/packed.cpp
  kernels/panel.cpp
  kernels/plan.cpp
  kernels/scaling.cpp
  kernels/scheduler.cpp
  kernels/targets.cpp
  kernels/tile.cpp
  kernels/views.cpp
  quantize/loss.cpp
  quantize/named.cpp
  quantize/quantizer.cpp
  quantize/scale_rules.cpp
  quantize/tensor.cpp
  recipes/check.cpp
  recipes/epilogue.cpp
  recipes/find.cpp
  recipes/gemm.cpp
  recipes/inputs.cpp
  recipes/program.cpp
  recipes/slices.cpp
  recipes/table.cpp
  recipes/walker.cpp)
add_library(tcemu::tcemu ALIAS tcemu)
tcemu_set_flags(tcemu)
set_target_properties(tcemu PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(tcemu PUBLIC tcemu::core PRIVATE hwy::hwy Threads::Threads)
tcemu_use_headers(tcemu nlohmann_json::nlohmann_json)
tcemu_use_headers(tcemu tcemu_multiprecision)
tcemu_use_headers(tcemu tomlplusplus::tomlplusplus)

# These run while the rounding mode is toward zero.
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  set_source_files_properties(kernels/block_kernel.cpp kernels/group_kernel.cpp
                              PROPERTIES COMPILE_OPTIONS -frounding-math)
endif()

if(TCEMU_BUILD_CLI)
  add_subdirectory(cli)
endif()
