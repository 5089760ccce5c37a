"""Corners of single kernels, and the rarer ops of linear algebra and pooling."""

import numpy as np
from recording import numbers, raised, run, static_shape


def failure(tf, op, **inputs):
    """The error that an op gives when nothing about the shapes is known before the run."""
    arrays = {name: np.asarray(value) for name, value in inputs.items()}
    tensors = {name: tf.placeholder(array.dtype) for name, array in arrays.items()}
    output = op(*[tensors[name] for name in inputs])
    return raised(run, tf, output, {tensors[name]: arrays[name] for name in arrays})


def case_a_vector_of_one_is_no_scalar(tf):
    x, one = numbers(2, 2), np.int32([1])
    return [
        failure(tf, tf.argmax, x=x, axis=one),
        failure(tf, lambda x, axis: tf.gather(x, [0], axis=axis), x=x, axis=one),
        failure(tf, lambda x, axis: tf.split(x, 2, axis), x=x, axis=one),
        failure(tf, tf.range, limit=one),
        failure(tf, lambda stop: tf.linspace(0.0, stop, 3), stop=np.float32([1])),
        failure(tf, lambda x, fill: tf.pad(x, [[1, 1]], constant_values=fill), x=one, fill=one),
        failure(tf, lambda k: tf.nn.in_top_k(x, [0, 1], k), k=one),
    ]


def case_operands_that_numpy_would_accept(tf):
    x, matrix = numbers(2, 2), np.int32([[0, 1], [1, 0]])
    return [
        failure(tf, tf.reshape, x=x, shape=matrix + 1),
        failure(tf, tf.transpose, x=x[0], perm=np.int32(0)),
        failure(tf, lambda rows: tf.sparse_segment_sum(x, rows, [0, 1]), rows=matrix),
        failure(tf, lambda x: tf.nn.lrn(x, depth_radius=-1), x=x[None, None]),
    ]


def case_a_singular_system_without_right_sides(tf):
    return run(tf, tf.matrix_triangular_solve(np.zeros((2, 2)), np.zeros((2, 0))))


def case_splitting_at_whitespace_a_few_times(tf):
    texts = ["\tx\n", "a b", " a  b c ", "a", "", "  "]
    return [run(tf, tf.strings.split(texts, maxsplit=most))[:] for most in (0, 1, 2, 3)]


def case_formatting_halves(tf):
    return run(tf, tf.strings.format("{}", tf.constant(np.float16([0.1, 0.625]))))


def case_lu(tf):
    factors = [tf.linalg.lu(x) for x in (numbers(2, 4, 4), np.zeros((2, 0, 0)))]
    shapes = [static_shape(part) for part in factors[0]]
    return run(tf, factors), shapes, failure(tf, tf.linalg.lu, x=np.ones((2, 2)))


def case_tridiagonal_solve(tf):
    solve, bands = tf.linalg.tridiagonal_solve, numbers(2, 3, 5, dtype=np.float64)
    short = [tf.constant(band) for band in (bands[:, 0, 1:], bands[:, 1], bands[:, 2, 1:])]
    bands[0, 1, 0] = 0  # Solvable only by swapping rows.
    sides = numbers(2, 5, 2, seed=1, dtype=np.float64)
    solutions = [
        solve(tf.constant(bands), tf.constant(sides)),
        solve(short, tf.constant(sides[..., 0]), "sequence"),
        solve(tf.constant(numbers(3, 3)), tf.constant(numbers(2, 3)), "matrix", transpose_rhs=True),
        solve(tf.constant(numbers(3, 1)), tf.constant(numbers(1, 2))),
    ]
    singular = raised(run, tf, solve(tf.zeros([3, 3]), tf.ones([3, 1])))
    return run(tf, solutions), [static_shape(solution) for solution in solutions], singular


def case_volume_patches(tf):
    x, window, steps = numbers(1, 3, 4, 2, 2), [1, 2, 2, 1, 1], [1, 2, 1, 1, 1]
    patches = [tf.extract_volume_patches(x, window, steps, pad) for pad in ("SAME", "VALID")]
    return run(tf, patches), [static_shape(each) for each in patches]


def case_fractional_pooling_into_equal_cells(tf):
    x, results = tf.constant(numbers(2, 4, 6, 2)), []
    for pool in (tf.nn.fractional_max_pool, tf.nn.fractional_avg_pool):
        for overlapping in (False, True):
            outputs = list(pool(x, [1, 2, 3, 1], overlapping=overlapping))
            results.append(run(tf, outputs + tf.gradients(outputs[0] ** 2, x)))
            results.append(static_shape(outputs[0]))
    return results


def case_fractional_pooling_into_random_cells(tf):
    x, results = numbers(1, 25, 17, 1), []
    for pseudo_random in (False, True):
        pooled, rows, columns = run(
            tf, tf.nn.fractional_avg_pool(x, [1, 1.5, 2.3, 1], pseudo_random)
        )
        last_cell = x[0, rows[-2] :, columns[-2] :]
        widths = [np.sort(np.diff(cuts)) for cuts in (rows, columns)]
        results.append([widths, pooled.shape, np.isclose(pooled[0, -1, -1, 0], last_cell.mean())])
    return results


def case_ctc_needs_labels_and_time_for_them(tf):
    def error(places, lengths):
        labels = tf.SparseTensor(places, [0] * len(places), [2, 1])
        return raised(run, tf, tf.nn.ctc_loss(labels, numbers(3, 2, 3), lengths))

    return error([[0, 0]], [3, 3]), error([[0, 0], [1, 0]], [3, 0]), error([[0, 0], [1, 0]], [3, 1])
