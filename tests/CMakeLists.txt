tcemu_require_catch2()
tcemu_require_multiprecision()

# The oracle gets no include path into the library.
add_library(tcemu_oracle STATIC)
tcemu_add_unit(tcemu_oracle all oracle/instructions.cpp oracle/oracle.cpp)
target_compile_features(tcemu_oracle PUBLIC cxx_std_20)
target_include_directories(tcemu_oracle PUBLIC .)
target_link_libraries(tcemu_oracle PRIVATE tcemu_multiprecision)

add_executable(tcemu_tests support/main.cpp)
tcemu_add_unit(tcemu_tests all
  analysis/analysis_test.cpp
  conformance/discover_test.cpp
  core/convert_test.cpp
  core/dot_test.cpp
  core/models_test.cpp
  core/oracle_test.cpp
  io/model_file_test.cpp
  io/numbers_test.cpp
  kernels/agreement_test.cpp
  kernels/gemm_test.cpp
  probes/conform_test.cpp
  recipes/descriptions.cpp
  recipes/quantize_test.cpp
  recipes/recipe_test.cpp
  support/generators.cpp
  support/helpers.cpp)
tcemu_set_flags(tcemu_tests)
target_link_libraries(tcemu_tests PRIVATE tcemu::tcemu tcemu_oracle tcemu_probes tcemu::mpfr)
if(Catch2_VERSION VERSION_GREATER_EQUAL 3)
  target_compile_definitions(tcemu_tests PRIVATE TCEMU_CATCH_VERSION=3)
  target_link_libraries(tcemu_tests PRIVATE Catch2::Catch2WithMain)
else()
  target_compile_definitions(tcemu_tests PRIVATE TCEMU_CATCH_VERSION=2)
  target_link_libraries(tcemu_tests PRIVATE Catch2::Catch2)
endif()
# Optimising Catch2's macros takes longer than running them.
set_source_files_properties(support/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_compile_options(tcemu_tests PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O1>)

# It is the library that is to be sanitized. Instrumenting its tests would add minutes.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_compile_options(tcemu_tests PRIVATE -fno-sanitize=all)
  target_compile_options(tcemu_oracle PRIVATE -fno-sanitize=all)
endif()

set(tags analysis dot gemm generators io kernels models recipes)
# The long searches run the same code as the short ones, and would take minutes under a sanitizer.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  list(APPEND tags changes conform convert discover identify kernels-sweep oracle
       recovery-built-in recovery-random)
endif()
foreach(tag ${tags})
  add_test(NAME ${tag} COMMAND tcemu_tests [${tag}])
endforeach()

# The command and the package are tested from outside, with the packages of requirements.txt.
find_package(Python REQUIRED COMPONENTS Interpreter)
function(add_pytest name)
  list(TRANSFORM ARGN PREPEND tests/ OUTPUT_VARIABLE paths)
  add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND Python::Interpreter -m pytest -q -rs -p no:cacheprovider ${paths})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "TCEMU_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endfunction()

if(TCEMU_BUILD_CLI)
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")  # Those that read files. All would take many minutes.
    add_pytest(cli cli/test_safetensors.py cli/test_text.py cli/test_verify.py)
  else()
    add_pytest(cli cli)
  endif()
  add_pytest(recordings recordings)
  set_tests_properties(recordings PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in")
endif()
if(TCEMU_BUILD_PYTHON)
  add_pytest(python python)
  add_pytest(digests digests)
  add_pytest(examples examples)
  add_pytest(wheel package/test_wheel.py)
  set_tests_properties(examples wheel PROPERTIES COST 200)
endif()
if(TCEMU_INSTALL)
  add_pytest(package package/test_package.py)
  add_pytest(cuda package/test_cuda.py)
  set_tests_properties(cuda PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in")
endif()

add_subdirectory(probes)
