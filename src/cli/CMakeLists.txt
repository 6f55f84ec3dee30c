tcemu_require_cli11()

add_executable(tcemu_cli)
tcemu_add_unit(tcemu_cli flags COLD main.cpp)
tcemu_add_unit(tcemu_cli commands COLD
  choices.cpp
  compare.cpp
  conform.cpp
  conform_report.cpp
  discover.cpp
  dot.cpp
  explain.cpp
  gemm.cpp
  generate.cpp
  identify.cpp
  lists.cpp
  matrices.cpp
  method.cpp
  models.cpp
  probing.cpp
  product.cpp
  quantize.cpp
  recipes.cpp
  terminal.cpp
  verify.cpp)
tcemu_set_flags(tcemu_cli)
set_target_properties(tcemu_cli PROPERTIES OUTPUT_NAME tcemu
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(tcemu_cli PRIVATE TCEMU_VERSION="${PROJECT_VERSION}")
target_link_libraries(tcemu_cli PRIVATE tcemu_probes tcemu::tcemu CLI11::CLI11
                      nlohmann_json::nlohmann_json)
tcemu_link_standalone(tcemu_cli)
