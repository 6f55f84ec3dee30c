set(tags conform discover generators)
# The long searches run the same code as the short ones, and would take minutes under a sanitizer.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  list(APPEND tags changes recovery-built-in recovery-random)
endif()
foreach(tag ${tags})
  add_test(NAME ${tag} COMMAND tcemu_tests [${tag}])
endforeach()
if(recovery-random IN_LIST tags)
  set_tests_properties(recovery-random PROPERTIES COST 100)  # The longest starts first.
endif()

get_target_property(cuda_headers tcemu_probes CUDA_HEADERS)
if(cuda_headers)
  add_library(tcemu_fake_driver SHARED cuda_fake_driver.cpp cuda_fake_cublas.cpp)
  tcemu_set_flags(tcemu_fake_driver)
  target_include_directories(tcemu_fake_driver SYSTEM PRIVATE ${cuda_headers})
  target_link_libraries(tcemu_fake_driver PRIVATE tcemu_probes)
  set_target_properties(tcemu_fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fake-driver)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fake-driver)
  foreach(version 12 13)
    file(CREATE_LINK libcuda.so.1 ${PROJECT_BINARY_DIR}/tests/fake-driver/libcublasLt.so.${version}
         SYMBOLIC)
  endforeach()
endif()

if(TCEMU_BUILD_CLI)
  add_pytest(probes probes)
  list(JOIN cuda_headers ":" folders)
  set_property(TEST probes APPEND PROPERTY ENVIRONMENT TCEMU_CUDA_HEADERS=${folders})
  set_tests_properties(probes PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in")
endif()
