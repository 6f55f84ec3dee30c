# A user's project. The tests copy it out of the tree and build it both ways.
cmake_minimum_required(VERSION 3.24)
project(consumer CXX)

if(TCEMU_SOURCE)
  add_subdirectory(${TCEMU_SOURCE} tcemu)
else()
  find_package(tcemu 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE tcemu::tcemu)
