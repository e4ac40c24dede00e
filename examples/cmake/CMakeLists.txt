# Fits a logistic regression from C++, with Eigen:
#
#   cmake -B build -Dadcc_DIR="$(adcc --cmake-dir)"
#   cmake --build build && build/classify
#
# After a change to logistic.py or to penalty.py, which it imports, the second line builds the library again.
cmake_minimum_required(VERSION 3.21)
project(classify CXX)

find_package(adcc REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

adcc_add_library(logistic logistic.py MODE hessian)

add_executable(classify classify.cpp)
target_compile_features(classify PRIVATE cxx_std_17)
target_link_libraries(classify PRIVATE logistic Eigen3::Eigen)
