// Differentiates a time loop that belongs to the host: one tape for each step of spring.py, reversed last to first.
//
//   adcc build spring.py
//   c++ simulate.cpp -L. -lspring -Wl,-rpath,'$ORIGIN' -o simulate && ./simulate
#include <cstdio>
#include <stdexcept>
#include <vector>

#include "spring.h"

class Simulation {
public:
    Simulation() = default;
    Simulation(const Simulation &) = delete;
    Simulation &operator=(const Simulation &) = delete;

    ~Simulation() {
        for (spring_step_tape &tape : tapes) spring_step_tape_free(&tape);
        spring_context_free(&ctx);
    }

    void step(const adcc_f64_1 &state, double stiffness, double damping, double dt) {
        tapes.emplace_back();
        check(spring_step_augmented(&ctx, &state, stiffness, damping, dt, &tapes.back()));
    }

    // Takes d_state from the last state back to the first, and adds each step's share to the other two.
    void reverse(adcc_f64_1 &d_state, double &d_stiffness, double &d_damping) {
        for (auto tape = tapes.rbegin(); tape != tapes.rend(); ++tape)
            check(spring_step_reverse(&ctx, &*tape, &d_state, &d_stiffness, &d_damping));
    }

private:
    void check(adcc_status status) const {
        if (status != ADCC_OK) throw std::runtime_error(ctx.message);
    }

    adcc_context ctx = {};
    std::vector<spring_step_tape> tapes;
};

int main() {
    double state[2] = {1.0, 0.0};
    Simulation simulation;
    for (int i = 0; i < 500; i++) simulation.step({state, {2}}, 4.0, 0.3, 0.01);

    double shadow[2] = {1.0, 0.0};  // the seed picks the final position
    double d_stiffness = 0.0, d_damping = 0.0;
    adcc_f64_1 d_state = {shadow, {2}};
    simulation.reverse(d_state, d_stiffness, d_damping);

    std::printf("final position      % .9f\n", state[0]);
    std::printf("d / first position  % .9f\n", shadow[0]);
    std::printf("d / first velocity  % .9f\n", shadow[1]);
    std::printf("d / stiffness       % .9f\n", d_stiffness);
    std::printf("d / damping         % .9f\n", d_damping);
}
