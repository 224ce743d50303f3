# The relocatable package behind find_package(mhmm). A wheel holds the same files.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/mhmm)
install(TARGETS mhmm EXPORT mhmm-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/mhmm TYPE INCLUDE)
install(EXPORT mhmm-targets NAMESPACE mhmm:: DESTINATION ${package_dir})

configure_file(cmake/mhmm-config.cmake.in mhmm-config.cmake @ONLY)
write_basic_package_version_file(mhmm-config-version.cmake COMPATIBILITY SameMinorVersion)
install(
  FILES ${PROJECT_BINARY_DIR}/mhmm-config.cmake ${PROJECT_BINARY_DIR}/mhmm-config-version.cmake
  DESTINATION ${package_dir})
