// Programs of the suite as an ISPC user would write them: a record in each lane, and no checks.
// Each takes the count of records, the program's arguments, and then its result.

static inline double normal(double x) {
    double k = 1 / (1 + 0.2316419d * abs(x));
    double inner = 1.781477937d + k * (-1.821255978d + k * 1.330274429d);
    double series = k * (0.31938153d + k * (-0.356563782d + k * inner));
    double tail = 0.3989422804014327d * exp(-0.5d * x * x) * series;
    return x > 0 ? 1 - tail : tail;
}

export void black_scholes(uniform int n, uniform double spots[], uniform double strikes[],
                          uniform double times[], uniform double out[]) {
    const uniform double rate = 0.02d, vol = 0.3d;
    foreach (r = 0 ... n) {
        double spot = spots[r], strike = strikes[r], years = times[r];
        double spread = vol * sqrt(years);
        double d1 = (log(spot / strike) + (rate + 0.5d * vol * vol) * years) / spread;
        out[r] = spot * normal(d1) - strike * exp(-rate * years) * normal(d1 - spread);
    }
}

export void binomial_option(uniform int n, uniform double strikes[], uniform double times[],
                            uniform int steps, uniform double out[]) {
    varying double *uniform value = uniform new varying double[steps + 1];
    foreach (r = 0 ... n) {
        double dt = times[r] / steps;
        double up = exp(0.3d * sqrt(dt)), growth = exp(0.02d * dt);
        double p = (growth - 1 / up) / (up - 1 / up), strike = strikes[r];
        for (uniform int j = 0; j <= steps; j++)
            value[j] = max(strike - 100 * pow(up, (varying double)(2 * j - steps)), 0.0d);
        for (uniform int level = steps; level > 0; level--)
            for (uniform int j = 0; j < level; j++)
                value[j] = ((1 - p) * value[j] + p * value[j + 1]) / growth;
        out[r] = value[0];
    }
    delete[] value;
}

export void ray_spheres(uniform int n, uniform double us[], uniform double vs[],
                        uniform double spheres[], uniform int count, uniform int out[]) {
    foreach (r = 0 ... n) {
        double u = us[r], v = vs[r];
        double norm = sqrt(u * u + v * v + 1);
        double dx = u / norm, dy = v / norm, dz = 1 / norm, closest = 1.0d300;
        int hit = -1;
        for (uniform int s = 0; s < count; s++) {
            uniform double x = spheres[4 * s], y = spheres[4 * s + 1], z = spheres[4 * s + 2];
            uniform double radius = spheres[4 * s + 3];
            double b = x * dx + y * dy + z * dz;
            double discriminant = b * b - (x * x + y * y + z * z) + radius * radius;
            cif (discriminant > 0) {
                double t = b - sqrt(discriminant);
                if (0 < t && t < closest) {
                    closest = t;
                    hit = s;
                }
            }
        }
        out[r] = hit;
    }
}

static inline double pull(double x, double v, double mu) { return mu * (1 - x * x) * v - x; }

export void adaptive_ode(uniform int n, uniform double starts[], uniform double mus[],
                         uniform double out[]) {
    foreach (r = 0 ... n) {
        double x = starts[r], mu = mus[r], t = 0, v = 0, h = 0.01d;
        while (t < 5) {
            h = min(h, 5 - t);
            double a1 = pull(x, v, mu);
            double a2 = pull(x + h * v, v + h * a1, mu);
            double error = 0.5d * h * (abs(h * a1) + abs(a2 - a1));
            if (error <= 0.001d) {
                t += h;
                x += h * (v + 0.5d * h * a1);
                v += 0.5d * h * (a1 + a2);
            }
            h *= min(2.0d, max(0.2d, 0.9d * sqrt(0.001d / (error + 1.0d-30))));
        }
        out[r] = x;
    }
}

export void monte_carlo(uniform int n, uniform unsigned int seeds[], uniform double limit,
                        uniform int out[]) {
    foreach (r = 0 ... n) {
        unsigned int state = seeds[r];
        double position = 0;
        int steps = 0;
        while (abs(position) < limit) {
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
            position += (double)state / 2147483648.0d - 1;
            steps++;
        }
        out[r] = steps;
    }
}

export void decision_forest(uniform int n, uniform double rows[], uniform int width,
                            uniform int roots[], uniform int trees, uniform int feature[],
                            uniform double value[], uniform int left[], uniform double out[]) {
    foreach (r = 0 ... n) {
        double total = 0;
        for (uniform int tree = 0; tree < trees; tree++) {
            int node = roots[tree];
            while (feature[node] >= 0)
                node = left[node] + (rows[r * width + feature[node]] <= value[node] ? 0 : 1);
            total += value[node];
        }
        out[r] = total / trees;
    }
}

export void n_body(uniform int n, uniform double moving[], uniform double bodies[],
                   uniform double out[]) {
    foreach (r = 0 ... n) {
        double x = moving[4 * r], y = moving[4 * r + 1], z = moving[4 * r + 2];
        double ax = 0, ay = 0, az = 0;
        for (uniform int j = 0; j < n; j++) {
            double dx = bodies[4 * j] - x, dy = bodies[4 * j + 1] - y, dz = bodies[4 * j + 2] - z;
            double square = dx * dx + dy * dy + dz * dz + 0.001d;
            double force = bodies[4 * j + 3] / (square * sqrt(square));
            ax += force * dx;
            ay += force * dy;
            az += force * dz;
        }
        out[3 * r] = ax;
        out[3 * r + 1] = ay;
        out[3 * r + 2] = az;
    }
}

export void insertion_sort(uniform int n, uniform int rows[], uniform int width,
                           uniform int out[]) {
    varying int *uniform a = uniform new varying int[width];
    foreach (r = 0 ... n) {
        for (uniform int i = 0; i < width; i++) {
            int key = rows[r * width + i];
            bool is_moving = true;
            uniform int j = i;
            for (; j > 0 && any(is_moving); j--) {
                bool was_moving = is_moving;
                is_moving = is_moving & (a[j - 1] > key);
                a[j] = select(is_moving, a[j - 1], select(was_moving, key, a[j]));
            }
            a[j] = select(is_moving, key, a[j]);
        }
        for (uniform int i = 0; i < width; i++)
            out[r * width + i] = a[i];
    }
    delete[] a;
}
