cmake_minimum_required(VERSION 3.21)
project(bundle_adjustment CXX)

find_package(adcc REQUIRED)
find_package(Ceres REQUIRED)

adcc_add_library(camera camera.py)
add_executable(adjust adjust.cpp)
target_compile_features(adjust PRIVATE cxx_std_17)
target_link_libraries(adjust PRIVATE camera Ceres::ceres)
