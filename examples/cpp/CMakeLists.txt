# A project of its own: copy this folder to start yours. It finds mhmm in one of three ways.
#
#     cmake -B build -DCMAKE_PREFIX_PATH=PREFIX       after cmake --install
#     cmake -B build -Dmhmm_DIR=FOLDER                from mhmm.get_cmake_dir() in Python
#     cmake -B build -DMHMM_CHECKOUT=FOLDER           built along with this project
cmake_minimum_required(VERSION 3.21)
project(mhmm_examples LANGUAGES CXX)
enable_testing()

if(MHMM_CHECKOUT)
  add_subdirectory(${MHMM_CHECKOUT} mhmm)
elseif(NOT TARGET mhmm::mhmm)
  find_package(mhmm 0.1 CONFIG REQUIRED)
endif()
find_package(Threads REQUIRED)

foreach(name train score stream threads)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE mhmm::mhmm Threads::Threads)
endforeach()

add_test(NAME example_train COMMAND train model.json)
add_test(NAME example_score COMMAND score model.json ${PROJECT_SOURCE_DIR}/sequences.txt)
add_test(NAME example_stream COMMAND stream model.json)
add_test(NAME example_threads COMMAND threads model.json)

# train writes the model that the others read.
set_tests_properties(example_train PROPERTIES FIXTURES_SETUP model)
set_tests_properties(example_score example_stream example_threads
  PROPERTIES FIXTURES_REQUIRED model)

# The three sequences switch between idling and working once, never and twice.
set_tests_properties(example_score PROPERTIES PASS_REGULAR_EXPRESSION ",1\n.*,0\n.*,2\n$")
