cmake_minimum_required(VERSION 3.24)
project(tcemu VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "The bits that NVIDIA tensor cores compute, on a CPU")

option(TCEMU_BUILD_LIBRARY "Build the compiled library; without it there is only tcemu::core" ON)
option(TCEMU_BUILD_CLI "Build the tcemu command" ${PROJECT_IS_TOP_LEVEL})
option(TCEMU_BUILD_TESTS "Build the tests" OFF)
option(TCEMU_BUILD_BENCHMARK "Build the benchmark, which needs OpenBLAS" OFF)
option(TCEMU_INSTALL "Generate install rules" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_library(tcemu_core INTERFACE)
add_library(tcemu::core ALIAS tcemu_core)
set_target_properties(tcemu_core PROPERTIES EXPORT_NAME core)
target_compile_features(tcemu_core INTERFACE cxx_std_20)
target_include_directories(tcemu_core INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

if(TCEMU_BUILD_LIBRARY)
  add_subdirectory(src)
  if(TCEMU_BUILD_CLI OR TCEMU_BUILD_TESTS)
    add_subdirectory(probes)
  endif()
  if(TCEMU_BUILD_BENCHMARK)
    add_subdirectory(tools/benchmark)
  endif()
  if(TCEMU_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()

if(TCEMU_INSTALL)
  include(cmake/install.cmake)
endif()
