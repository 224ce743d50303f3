add_executable(mhmm_benchmark benchmark.cpp)
target_include_directories(mhmm_benchmark PRIVATE ${PROJECT_SOURCE_DIR}/cpp/tests)
target_link_libraries(mhmm_benchmark PRIVATE mhmm::mhmm)
mhmm_warnings(mhmm_benchmark)
