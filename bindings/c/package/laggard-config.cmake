# Defines laggard::laggard, the shared library; laggard::static; and laggard::state, for checkpoints.
if(NOT TARGET laggard::laggard)
  get_filename_component(_laggard_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

  # The link options keep the library in a program that has no annotations.
  add_library(laggard::laggard SHARED IMPORTED)
  set_target_properties(laggard::laggard PROPERTIES
    IMPORTED_LOCATION "${_laggard_prefix}/lib/liblaggard.so"
    IMPORTED_SONAME liblaggard.so
    INTERFACE_INCLUDE_DIRECTORIES "${_laggard_prefix}/include"
    INTERFACE_LINK_OPTIONS "LINKER:--push-state,--no-as-needed,${_laggard_prefix}/lib/liblaggard.so,--pop-state")

  add_library(laggard::static STATIC IMPORTED)
  set_target_properties(laggard::static PROPERTIES
    IMPORTED_LOCATION "${_laggard_prefix}/lib/liblaggard.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_laggard_prefix}/include"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m"
    INTERFACE_LINK_OPTIONS "LINKER:-u,ompt_start_tool")

  add_library(laggard::state SHARED IMPORTED)
  set_target_properties(laggard::state PROPERTIES
    IMPORTED_LOCATION "${_laggard_prefix}/lib/liblaggard_state.so"
    IMPORTED_SONAME liblaggard_state.so
    INTERFACE_INCLUDE_DIRECTORIES "${_laggard_prefix}/include")

  unset(_laggard_prefix)
endif()
