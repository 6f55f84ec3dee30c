find_package(Threads REQUIRED)
tcemu_require_highway()
tcemu_require_toml()

add_library(tcemu STATIC
  kernels/block_kernel.cpp
  kernels/elementwise.cpp
  kernels/gemm.cpp
  kernels/group_kernel.cpp
  kernels/packed.cpp
  kernels/panel.cpp
  kernels/plan.cpp
  kernels/scheduler.cpp
  kernels/targets.cpp
  kernels/tile.cpp
  kernels/views.cpp)
add_library(tcemu::tcemu ALIAS tcemu)
tcemu_set_flags(tcemu)
set_target_properties(tcemu PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(tcemu PUBLIC tcemu::core PRIVATE hwy::hwy Threads::Threads)
tcemu_use_headers(tcemu tomlplusplus::tomlplusplus)

# These run while the rounding mode is toward zero.
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  set_source_files_properties(kernels/block_kernel.cpp kernels/group_kernel.cpp
                              PROPERTIES COMPILE_OPTIONS -frounding-math)
endif()
