# How the project's own targets are compiled and linked.

# Results must not depend on the flags of an enclosing project.
function(tcemu_set_flags target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wpedantic -Wconversion -Wshadow -fno-fast-math -ffp-contract=off)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12")
    target_compile_options(${target} PRIVATE -Wno-restrict)  # GCC bug 105329, on std::string.
  endif()
endfunction()

# tcemu_add_unit(TARGET NAME [COLD] SOURCE...) compiles the sources of one name together, since
# parsing headers would otherwise take most of a build. COLD code is optimised only lightly.
function(tcemu_add_unit target name)
  cmake_parse_arguments(unit COLD "" "" ${ARGN})
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${target}_${name}.cpp)
  foreach(source ${unit_UNPARSED_ARGUMENTS})
    set_property(GLOBAL APPEND_STRING PROPERTY ${file}
                 "#include \"${CMAKE_CURRENT_SOURCE_DIR}/${source}\"\n")
  endforeach()
  get_property(text GLOBAL PROPERTY ${file})
  file(CONFIGURE OUTPUT ${file} CONTENT "${text}")
  target_sources(${target} PRIVATE ${file})
  if(unit_COLD AND CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    set_property(SOURCE ${file} TARGET_DIRECTORY ${target}
                 PROPERTY COMPILE_OPTIONS $<IF:$<CONFIG:Debug,None>,-O0,-Os>)
  endif()
endfunction()

# Links what archives there are, so that the program can be copied alone to another machine.
function(tcemu_link_standalone target)
  if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    return()
  endif()
  include(CheckLinkerFlag)
  check_linker_flag(CXX "-static-libstdc++;-static-libgcc" TCEMU_STATIC_RUNTIME)
  if(TCEMU_STATIC_RUNTIME)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
  target_link_options(${target} PRIVATE LINKER:--as-needed)
  set_target_properties(${target} PROPERTIES TCEMU_STATIC_MPFR ON)
endfunction()
