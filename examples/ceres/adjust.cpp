// Bundle adjustment by Ceres, with the residual of camera.py and its Jacobian, on a scene that is made up here.
//
//   cmake -B build -Dadcc_DIR="$(adcc --cmake-dir)"
//   cmake --build build
//   build/adjust
#include <ceres/problem.h>
#include <ceres/sized_cost_function.h>
#include <ceres/solver.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "camera.h"

using Camera = std::array<double, 8>;
using Point = std::array<double, 3>;
using Pixel = std::array<double, 2>;

class Reprojection : public ceres::SizedCostFunction<2, 8, 3> {
public:
    explicit Reprojection(Pixel seen) : seen(seen) {}

    bool Evaluate(const double *const *blocks, double *residuals, double **jacobians) const override try {
        thread_local adcc::camera::Context ctx;  // Ceres calls this on several threads, and a context serves one
        auto camera = adcc::view(blocks[0], 8), point = adcc::view(blocks[1], 3);
        if (!jacobians) {
            adcc::camera::residual(ctx, camera, point, seen, adcc::view(residuals, 2));
            return true;
        }
        // Both sides have row-major Jacobians, and null for one that is not wanted.
        adcc_f64_2 d_camera{jacobians[0], {2, 8}}, d_point{jacobians[1], {2, 3}};
        adcc::camera::residual_jacobian(ctx, camera, point, seen, adcc::view(residuals, 2),
                                        jacobians[0] ? &d_camera : nullptr, jacobians[1] ? &d_point : nullptr);
        return true;
    } catch (const adcc::Error &error) {
        std::fprintf(stderr, "%s\n", error.what());
        return false;
    }

private:
    Pixel seen;
};

int main() {
    const double noise = 0.5;  // in pixels
    std::mt19937 engine;
    std::normal_distribution<double> normal;
    auto shake = [&](auto &values, double by) {
        for (double &value : values) value += by * normal(engine);
    };

    // A cloud of points, and an arc of cameras that look at it.
    std::vector<Point> points(500);
    for (Point &point : points) shake(point, 1);
    std::vector<Camera> cameras;
    for (int k = 0; k < 12; k++) cameras.push_back({0.2 * std::sin(k), 0.15 * k, 0, 0, 0, 8, 500, -0.1});

    ceres::Problem problem;
    for (Camera &camera : cameras)
        for (Point &point : points) {
            const double *blocks[] = {camera.data(), point.data()};
            Pixel seen;
            if (!Reprojection({0, 0}).Evaluate(blocks, seen.data(), nullptr)) return 1;
            shake(seen, noise);
            problem.AddResidualBlock(new Reprojection(seen), nullptr, camera.data(), point.data());
        }

    // Two cameras are known, which fixes the scene's place and scale. All else starts from a poor guess.
    for (Point &point : points) shake(point, 0.2);
    for (Camera &camera : cameras) {
        if (&camera == &cameras.front() || &camera == &cameras.back()) problem.SetParameterBlockConstant(camera.data());
        else shake(camera, 0.05);
    }

    ceres::Solver::Options options;
    options.linear_solver_type = ceres::DENSE_SCHUR;
    options.num_threads = 2;
    ceres::Solver::Summary summary;
    ceres::Solve(options, &problem, &summary);

    // At the optimum, what is left for each degree of freedom is the noise.
    double before = std::sqrt(2 * summary.initial_cost / summary.num_residuals);
    double after = std::sqrt(2 * summary.final_cost / (summary.num_residuals - summary.num_parameters_reduced));
    std::printf("%s\nerror in pixels: %.3f before, %.3f after\n", summary.BriefReport().c_str(), before, after);
    return summary.termination_type == ceres::CONVERGENCE && after < 1.05 * noise ? 0 : 1;
}
