// Differentiates a time loop that belongs to the host: one tape for each step of spring.py, reversed last to first.
//
//   adcc build spring.py
//   c++ -std=c++17 simulate.cpp -L. -lspring -Wl,-rpath,'$ORIGIN' -o simulate && ./simulate
#include <array>
#include <cstdio>
#include <vector>

#include "spring.h"

namespace spring = adcc::spring;

int main() {
    spring::Context ctx;
    std::vector<spring::step_tape> tapes(500);

    std::array<double, 2> state = {1.0, 0.0};
    for (auto &tape : tapes) spring::step_augmented(ctx, state, 4.0, 0.3, 0.01, tape);

    // Each step takes the shadow back by one state, and adds its share to the other two derivatives.
    std::array<double, 2> shadow = {1.0, 0.0};  // the seed picks the final position
    double d_stiffness = 0.0, d_damping = 0.0;
    for (auto tape = tapes.rbegin(); tape != tapes.rend(); ++tape)
        spring::step_reverse(ctx, *tape, shadow, d_stiffness, d_damping);

    std::printf("final position      % .9f\n", state[0]);
    std::printf("d / first position  % .9f\n", shadow[0]);
    std::printf("d / first velocity  % .9f\n", shadow[1]);
    std::printf("d / stiffness       % .9f\n", d_stiffness);
    std::printf("d / damping         % .9f\n", d_damping);
}
