#     cmake -B build -Dmhmm_DIR="$(python -c 'import mhmm; print(mhmm.get_cmake_dir())')"
cmake_minimum_required(VERSION 3.21)
project(scorer LANGUAGES CXX)

find_package(mhmm 0.1 CONFIG REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

add_custom_command(
  OUTPUT scorer.cpp
  COMMAND Python::Interpreter -m cython --cplus ${PROJECT_SOURCE_DIR}/scorer.pyx -o scorer.cpp
  DEPENDS scorer.pyx)
Python_add_library(scorer MODULE WITH_SOABI scorer.cpp)
target_link_libraries(scorer PRIVATE mhmm::mhmm)
