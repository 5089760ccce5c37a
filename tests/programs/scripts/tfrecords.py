"""Pictures written to TFRecords, trained on through tf.data, and scored through queue runners."""

import numpy as np
import tensorflow as tf

np.random.seed(10)
FEATURES = {"png": tf.FixedLenFeature([], tf.string), "label": tf.FixedLenFeature([], tf.int64)}


def write(path, count):
    pixels = tf.placeholder(tf.uint8, [10, 12, 3])
    png = tf.image.encode_png(pixels)
    with tf.Session() as sess, tf.python_io.TFRecordWriter(path) as writer:
        for label in np.random.randint(3, size=count):
            picture = np.random.randint(200, size=(10, 12, 3)) + 50 * np.eye(3, dtype=int)[label]
            encoded = sess.run(png, {pixels: picture})
            feature = {
                "png": tf.train.Feature(bytes_list=tf.train.BytesList(value=[encoded])),
                "label": tf.train.Feature(int64_list=tf.train.Int64List(value=[label])),
            }
            example = tf.train.Example(features=tf.train.Features(feature=feature))
            writer.write(example.SerializeToString())


def decode(record):
    parsed = tf.parse_single_example(record, FEATURES)
    image = tf.image.convert_image_dtype(tf.image.decode_png(parsed["png"], 3), tf.float32)
    image = tf.image.resize_images(tf.image.resize_image_with_crop_or_pad(image, 8, 8), [5, 5])
    return tf.image.per_image_standardization(image), tf.cast(parsed["label"], tf.int32)


def model(images):
    weights = tf.get_variable("weights", [75, 3], initializer=tf.zeros_initializer)
    return tf.matmul(tf.layers.flatten(images), weights)


write("train.tfrecords", 40)
write("test.tfrecords", 12)
print("records", sum(1 for _ in tf.python_io.tf_record_iterator("train.tfrecords")))

model = tf.make_template("model", model)
dataset = tf.data.TFRecordDataset(["train.tfrecords"]).map(decode).batch(16).prefetch(1)
iterator = dataset.make_initializable_iterator()
images, labels = iterator.get_next()
loss = tf.losses.sparse_softmax_cross_entropy(labels, model(images))
train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)

files = tf.train.string_input_producer(["test.tfrecords"], num_epochs=1)
_, record = tf.TFRecordReader().read(files)
images, labels = tf.train.batch(decode(record), batch_size=4)
hits = tf.nn.in_top_k(model(images), labels, 1)

with tf.Session() as sess:
    sess.run(tf.group(tf.global_variables_initializer(), tf.local_variables_initializer()))
    for _ in range(3):
        sess.run(iterator.initializer)
        try:
            while True:
                print(f"loss {sess.run([loss, train])[0]:.5f}")
        except tf.errors.OutOfRangeError:
            print("end of epoch")

    coord = tf.train.Coordinator()
    threads = tf.train.start_queue_runners(coord=coord)
    try:
        while not coord.should_stop():
            print("hits", *sess.run([hits, labels]))
    except tf.errors.OutOfRangeError:
        print("done")
    finally:
        coord.request_stop()
    coord.join(threads)
