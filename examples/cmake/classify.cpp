// Newton's method on the loss of logistic.py.
#include <Eigen/Cholesky>
#include <cmath>
#include <cstdio>

#include "logistic.h"

namespace logistic = adcc::logistic;
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

int main() try {
    Matrix X(100, 3), hessian(3, 3);
    Eigen::VectorXd y(100);
    for (int i = 0; i < 100; i++) {
        X.row(i) << 1.0, std::sin(i), std::cos(3 * i);
        y[i] = 2 * X(i, 1) - X(i, 2) > 0.5 ? 1 : -1;
    }

    logistic::Context ctx;
    Eigen::Vector3d w = Eigen::Vector3d::Zero(), gradient;
    for (int step = 0; step < 6; step++) {
        const double loss = logistic::loss_grad(ctx, w, X, y, gradient);
        logistic::loss_hessian(ctx, w, X, y, 1.0, hessian);
        w -= Eigen::Matrix3d(hessian).llt().solve(gradient);
        std::printf("step %d  loss %.9f\n", step, loss);
    }
    std::printf("weights %.9f %.9f %.9f\n", w[0], w[1], w[2]);
} catch (const adcc::Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
